"""Choosing a target, and the kernel cache on disk."""

import ast
import errno
import itertools
import os
import subprocess
import sys
from contextlib import closing
from importlib import import_module
from pathlib import Path

import pytest

import gpuframe as gf
from gpuframe.compiler import kernel_cache
from gpuframe.compiler.build import GenericKernel
from gpuframe.compiler.processes import Pool, Urgency
from gpuframe.targets import current_target
from tests.kernel_kinds import KERNELS

QUERY = """
import sys
import gpuframe as gf
from gpuframe.targets import current_target

frame = gf.DataFrame({"x": [4.0, 9.0, 16.0]})
gf.config(tier="compiled")
print(frame.filter(gf.col("x") > 5).select(gf.col("x").sqrt().cum_sum()).rows())
print(current_target().compilations > 0, "numba" in sys.modules)
"""


def run_python(program, **environment):
    root = Path(gf.__file__).parents[1]
    command, variables = [sys.executable, "-c", program], os.environ | environment
    return subprocess.run(command, env=variables, cwd=root, capture_output=True, text=True)


def test_a_full_cache_needs_no_compiler_and_a_damaged_one_is_rebuilt(tmp_path):
    def run():
        answer, work = run_python(QUERY, GPUFRAME_CACHE_DIR=str(tmp_path)).stdout.splitlines()
        assert answer == "[(3.0,), (7.0,)]"
        return work

    assert run() == "True True"
    assert run() == "False False"
    for entry in tmp_path.iterdir():
        entry.write_bytes(entry.read_bytes()[:-9])
    assert run() == "True True"


def planner_files_that_kernels_import():
    trees = (ast.parse(path.read_text()) for path in KERNELS.rglob("*.py"))
    for node in itertools.chain.from_iterable(map(ast.walk, trees)):
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("planner"):
            module = import_module(node.module)
            for name in node.names:
                is_package = hasattr(module, "__path__")
                source = import_module(f"{node.module}.{name.name}") if is_package else module
                yield Path(source.__file__)


def test_an_edit_to_anything_that_kernels_import_changes_every_key(monkeypatch):
    read, keys = Path.read_bytes, set()
    files = {None, KERNELS / "numeric/int128.py", KERNELS.parent / "compiler/intrinsics.py"}
    files |= set(planner_files_that_kernels_import())
    assert len(files) > 3
    for edited in files:
        with monkeypatch.context() as patch:
            patch.setattr(Path, "read_bytes", lambda p, e=edited: read(p) + b"#" * (p == e))
            patch.setattr(kernel_cache, "_toolchain", kernel_cache._toolchain.__wrapped__)
            keys.add(kernel_cache.key("from .numeric.int128 import power", "cpu", ""))
    assert len(keys) == len(files)


def test_integers_wrap_in_kernels():
    text = (
        "from .primitives import *\n"
        "def kernel(block: Block, out: Pointer[int64], most: int):\n"
        "    out[0], out[1], out[2] = most + 1 < most, most * 2 < most, ~most - 1 > ~most\n"
    )
    target = current_target()
    out = target.allocate(24)
    target.kernel(GenericKernel(text))(1, 0, [out.address, 2**63 - 1])
    assert target.read_words(out) == [1, 1, 1]


def test_no_damaged_entry_is_read(tmp_path, monkeypatch):
    monkeypatch.setenv("GPUFRAME_CACHE_DIR", str(tmp_path))
    kernel_cache.write("entry", b"code")
    kernel_cache.write("other", b"more")
    sound = (tmp_path / "entry").read_bytes()
    cut = [sound[:at] for at in range(len(sound))]
    flipped = [sound[:at] + bytes([byte ^ 1]) + sound[at + 1 :] for at, byte in enumerate(sound)]
    for content in [*cut, *flipped, sound + b"\0", (tmp_path / "other").read_bytes()]:
        (tmp_path / "entry").write_bytes(content)
        assert kernel_cache.read("entry") is None


def test_a_read_only_cache_is_still_read(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EROFS, os.strerror(errno.EROFS))

    monkeypatch.setenv("GPUFRAME_CACHE_DIR", str(tmp_path))
    kernel_cache.write("entry", b"code")
    with monkeypatch.context() as patch:
        for call in ("os.utime", "os.unlink", "tempfile.mkstemp"):  # Permissions do not stop root.
            patch.setattr(call, refuse)
        kernel_cache.write("other", b"more")
        found = kernel_cache.read("entry"), kernel_cache.read("other")
    assert found == (b"code", None)


def test_another_process_compiles_and_is_replaced_when_it_dies(tmp_path, monkeypatch):
    monkeypatch.setenv("GPUFRAME_CACHE_DIR", str(tmp_path))
    texts = "import os\nos._exit(1)", "print(0); 1 / 0", "def kernel(rows: int) -> None:\n    pass"
    with gf.config(target="cpu"), closing(Pool(1)) as pool:
        compiler = current_target().compiler
        futures = [pool.submit(compiler, GenericKernel(text), Urgency.AWAITED) for text in texts]
        fatal, broken, (symbol, code) = (future.result() for future in futures)
    assert (fatal, broken) == (None, None)
    assert symbol.encode() in code


def test_the_number_of_compiling_processes_is_a_setting(tmp_path):
    program = (
        "import gpuframe as gf; gf.config(tier='compiled')\n"
        "frame = gf.LazyFrame({'k': [2.5, 1.5, 2.5]})\n"
        "print(frame.group_by('k').len().collect().rows().count((2.5, 2)))"
    )
    run = run_python(program, GPUFRAME_CACHE_DIR=str(tmp_path), GPUFRAME_COMPILE_PROCESSES="1")
    assert (run.returncode, run.stdout) == (0, "1\n")
    assert "Traceback" not in run.stderr
    refused = run_python(program, GPUFRAME_COMPILE_PROCESSES="many")
    assert "GPUFRAME_COMPILE_PROCESSES must be a whole number" in refused.stderr


@pytest.mark.parametrize("mode", [0o770, 0o707], ids=["group", "others"])
def test_nothing_that_another_user_could_have_written_is_read(tmp_path, monkeypatch, mode):
    monkeypatch.setenv("GPUFRAME_CACHE_DIR", str(tmp_path))
    kernel_cache.write("entry", b"code")
    for path in (tmp_path, tmp_path / "entry"):
        path.chmod(mode)
        assert kernel_cache.read("entry") is None
        path.chmod(0o700)
        assert kernel_cache.read("entry") == b"code"
    (tmp_path / "entry").rename(tmp_path / "elsewhere")
    (tmp_path / "entry").symlink_to("elsewhere")
    assert kernel_cache.read("entry") is None
    tmp_path.chmod(mode)
    with pytest.warns(gf.GpuFrameWarning, match="another user can write"):
        kernel_cache.write("other", b"code")
    assert not (tmp_path / "other").exists()


FORK_WHILE_COMPILING = """
import os, signal, sys, threading, time
import gpuframe as gf
from gpuframe.targets import current_target

frame = gf.DataFrame({"x": [1.0, 4.0]})
gf.config(tier="compiled")
thread = threading.Thread(target=lambda: frame.select(gf.col("x").sqrt()))
thread.start()
while thread.is_alive() and not current_target().is_compiling:
    time.sleep(0.001)
if not os.fork():
    signal.alarm(120)
    try:
        print(frame.select(-gf.col("x")).rows(), flush=True)
    except gf.TargetError as error:
        print(error, flush=True)
    os._exit(0)
os.wait()
"""


def test_a_child_forked_during_a_compilation_runs_or_is_refused(tmp_path):
    printed = run_python(FORK_WHILE_COMPILING, GPUFRAME_CACHE_DIR=str(tmp_path)).stdout
    assert ("spawn" if current_target().name == "cuda" else "[(-1.0,), (-4.0,)]") in printed


def test_a_full_cache_drops_what_was_used_least_lately_and_nothing_else(tmp_path, monkeypatch):
    monkeypatch.setenv("GPUFRAME_CACHE_DIR", str(tmp_path))
    (tmp_path / "notes.txt").write_bytes(bytes(5000))
    names = [digit * 32 for digit in "0123"]
    for age, name in enumerate(names):
        kernel_cache.write(name, bytes(1000))
        os.utime(tmp_path / name, (age, age))
    assert kernel_cache.read(names[0])
    monkeypatch.setattr(kernel_cache, "MAX_BYTES", 2500)
    kernel_cache.trim()
    assert sorted(path.name for path in tmp_path.iterdir()) == [names[0], names[3], "notes.txt"]


def test_writing_keeps_the_cache_near_its_limit(tmp_path, monkeypatch):
    monkeypatch.setenv("GPUFRAME_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(kernel_cache, "MAX_BYTES", 10_000)
    monkeypatch.setattr(kernel_cache, "_writes", itertools.count())
    for number in range(2 * kernel_cache._WRITES_BETWEEN_TRIMS + 1):
        kernel_cache.write(f"{number:032}", bytes(1000))
    assert len(list(tmp_path.iterdir())) == 10


def test_without_a_gpu_auto_warns_once_and_cuda_raises():
    program = "import gpuframe as gf; print([gf.DataFrame({'x': [0.5]}).target for _ in 'ab'])"
    auto = run_python(program, GPUFRAME_TARGET="auto", CUDA_VISIBLE_DEVICES="")
    assert auto.stdout == "['cpu', 'cpu']\n"
    assert auto.stderr.count("The GPU cannot be used") == 1
    forced = run_python(program, GPUFRAME_TARGET="cuda", CUDA_VISIBLE_DEVICES="")
    assert "TargetError: The GPU cannot be used" in forced.stderr


def test_config_as_a_block_and_frames_on_two_targets():
    here = gf.DataFrame({"k": [1, 2], "a": ["x", "y"]})
    with gf.config(target="cpu"):
        on_cpu = gf.DataFrame({"k": [2, 3], "b": ["v", "w"]})
    assert (on_cpu.target, gf.DataFrame({"k": [1]}).target) == ("cpu", here.target)
    assert here.join(on_cpu, on="k").rows() == [(2, "y", "v")]


def test_an_unknown_target_is_refused():
    with pytest.raises(gf.InvalidOperationError, match="'cuda', 'cpu' or 'auto'"):
        gf.config(target="tpu")


def test_host_work_on_many_rows_warns_or_raises():
    frame = gf.LazyFrame({"n": range(30_000), "items": [[n] for n in range(30_000)]})
    query = frame.filter(gf.col("n") >= 10)
    assert "host: pick the rows" in query.explain()
    with pytest.warns(gf.GpuFrameWarning, match="on the host"):
        assert query.collect().head(1).rows() == [(10, [10])]
    with gf.config(strict=True), pytest.raises(gf.InvalidOperationError, match="strict"):
        query.collect()


def test_a_store_at_an_offset_of_zero_survives_inlining():
    # Preparing for code generation can make `index * stride` the pointer, and so a null one.
    text = (
        "from .primitives import *\n"
        "from .core.packed import write\n"
        "@device\n"
        "def put(address, index, stride, bits):\n"
        "    write(pointer_to(address + index * stride, int64), bits, int64(0), 7, 0)\n"
        "def kernel(block: Block, address: int, stride: int, bits: int):\n"
        "    put(address, int64(0), stride, bits)\n"
    )
    target = current_target()
    out = target.filled(8)
    target.kernel(GenericKernel(text))(1, 0, [out.address, 8, 64])
    assert target.read_words(out) == [7]
