"""Small kernels on both tiers, against Python's exact arithmetic."""

import gc
import itertools
import math
import operator
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from gpuframe.compiler.build import FusedKernel
from gpuframe.compiler.front_end import parse
from gpuframe.compiler.interpreter.assembler import NotInterpretableError, assemble
from gpuframe.execution.stages.tiers import _Interpreting
from gpuframe.targets import current_target

EDGES = [0, 1, -1, 7, -129, 255, 2**15, -(2**31), 2**32 + 5, 2**53 + 1, 2**63 - 1, -(2**63)]
REALS = [0.0, -0.0, 0.1, -2.75, 1 + 2**-30, 3e38, 5e-324, math.inf, math.nan]
INTEGER_TYPES = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul}
BITWISE = {"&": operator.and_, "|": operator.or_, "^": operator.xor}
COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
COMPARISONS |= {"==": operator.eq, "!=": operator.ne}


def text_of(body, operand_type="int"):
    head = f"def kernel(block: Block, out: Pointer[int64], a: {operand_type}, b: {operand_type}):\n"
    return head + textwrap.indent(textwrap.dedent(body).strip(), "    ")


def bytecode_of(text, frame_words):
    return assemble(text, current_target().interpreter(build=True).instruction_set, frame_words)


@pytest.fixture
def kernel(tier):
    """Makes a function of `a` and `b` that gives the words which the body writes to `out`."""
    target = current_target()

    def make(body, words, operand_type="int"):
        text = text_of(body, operand_type)
        if tier == "compiled":
            launch = target.kernel(FusedKernel(text))
        else:
            launch = _Interpreting(target, bytecode_of(text, target.compiler.frame_words))

        def run(a, b):
            out = target.filled(8 * words)
            launch(1, 0, [out.address, a, b])
            return target.read_words(out)

        return run

    return make


def storing(expressions):
    return "\n".join(f"out[{at}] = {each}" for at, each in enumerate(expressions))


def wrapped(number, dtype="int64"):
    limits = np.iinfo(dtype)
    return (number - limits.min) % (1 << limits.bits) + limits.min


def halves(number):
    return [wrapped(number), wrapped(number >> 64)]


def reals(words):
    """By `repr`, which tells the zeros apart and makes NaN equal to itself."""
    return list(map(repr, np.array(words, np.int64).view(np.float64).tolist()))


def test_integer_operators_wrap(kernel):
    operators = ARITHMETIC | BITWISE | COMPARISONS
    others = ["a << (b & 63)", "a >> (b & 63)", "-a", "~a", "not a", "a + 1 < a"]
    run = kernel(storing([*(f"a {symbol} b" for symbol in operators), *others]), 18)
    for a, b in itertools.product(EDGES, repeat=2):
        expected = [each(a, b) for each in operators.values()]
        expected += a << (b & 63), a >> (b & 63), -a, ~a, not a, a == 2**63 - 1
        assert run(a, b) == list(map(wrapped, expected)), (a, b)


def test_casts_between_integers_keep_the_low_bits(kernel):
    pairs = list(itertools.product(INTEGER_TYPES, repeat=2))
    run = kernel(storing(f"int64({outer}({inner}(a)))" for inner, outer in pairs), len(pairs))
    for a in EDGES:
        assert run(a, 0) == [wrapped(wrapped(wrapped(a, inner), outer)) for inner, outer in pairs]


def test_constants_are_folded_as_variables_are_computed(kernel):
    casts = list(itertools.product(INTEGER_TYPES, EDGES))
    texts = [f"int64({dtype}({number}))" for dtype, number in casts]
    run = kernel(storing([*texts, f"{2**62} * 6 + 1", "a * 1 + 0", "a * 0"]), len(casts) + 3)
    expected = [wrapped(number, dtype) for dtype, number in casts]
    assert run(9, 0) == list(map(wrapped, [*expected, 2**62 * 6 + 1, 9, 0]))


def test_a_negative_constant_keeps_all_128_bits(kernel):
    number = -(10**30)
    run = kernel(storing([f"int128({number})", f"int128({number}) >> 64"]), 2)
    assert run(0, 0) == halves(number)


def test_narrow_operands_are_widened_first(kernel):
    texts = "int8(a) * int8(b)", "uint32(a) - uint32(b)", "int8(a) < uint8(b)", "boolean(a) + True"
    run = kernel(storing(texts), len(texts))
    for a, b in itertools.product(EDGES, repeat=2):
        assert run(a, b) == [
            wrapped(a, "int8") * wrapped(b, "int8"),
            wrapped(a, "uint32") - wrapped(b, "uint32"),
            wrapped(a, "int8") < wrapped(b, "uint8"),
            (a != 0) + 1,
        ]


def test_the_larger_of_two_narrowed_arguments(kernel):
    """Some releases of ptxas keep only 16 bits of it."""
    run = kernel("out[0] = int64(select(int32(a) < int32(b), int32(b), int32(a)))", 1)
    for a, b in itertools.product([*EDGES, 70_000, -70_000], repeat=2):
        assert run(a, b) == [max(wrapped(a, "int32"), wrapped(b, "int32"))]


def test_128_bit_integers(kernel):
    texts = [f"p {symbol} q" for symbol in ARITHMETIC | BITWISE | COMPARISONS]
    texts += "p << (b & 127)", "p >> (b & 127)", "-p", "select(a < b, p, q)"
    parts = (f"int64(int128({each}) >> {shift})" for each in texts for shift in (0, 64))
    start = "p = int128(a) * b\nq = int128(uint64(b)) + a\n"
    run = kernel(start + storing(parts), 2 * len(texts))
    for a, b in itertools.product(EDGES, repeat=2):
        p, q = a * b, b % 2**64 + a
        expected = [each(p, q) for each in (ARITHMETIC | BITWISE | COMPARISONS).values()]
        expected += p << (b & 127), p >> (b & 127), -p, p if a < b else q
        assert run(a, b) == [half for each in expected for half in halves(each)], (a, b)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_each_float_operation_is_rounded(kernel, dtype):
    """A fused multiply-add would leave the error of the product in `x * y - y * x`."""
    texts = "x + y", "x - y", "x * y", "x / y", "x * y - y * x", "x * x - y", "-x"
    start = f"x = {dtype}(a)\ny = {dtype}(b)\n"
    compared = [f"x {symbol} y" for symbol in COMPARISONS]
    run = kernel(start + storing([*(f"bits_of({t})" for t in texts), *compared]), 13, "float")
    for a, b in itertools.product(REALS, repeat=2):
        with np.errstate(all="ignore"):
            x, y = np.array([a, b]).astype(dtype)
            expected = x + y, x - y, x * y, x / y, x * y - y * x, x * x - y, -x
        words = run(a, b)
        assert reals(words[:7]) == [repr(float(each)) for each in expected], (a, b)
        assert words[7:] == [each(x, y) for each in COMPARISONS.values()], (a, b)


def test_casts_between_integers_and_floats(kernel):
    texts = "float64(a)", "float64(uint64(a))", "float32(int32(a))", "float64(uint8(a))"
    truncated = "int64(float64(int32(a)) * 0.75)"
    run = kernel(storing([*(f"bits_of({each})" for each in texts), truncated]), 5)
    for a in EDGES:
        *words, whole = run(a, 0)
        expected = a, a % 2**64, np.float32(wrapped(a, "int32")), a % 256
        assert reals(words) == [repr(float(each)) for each in expected]
        assert whole == math.trunc(wrapped(a, "int32") * 0.75)


PROGRAMS = {
    "break_leaves_the_inner_loop": """
        total = 0
        for i in range(a):
            for j in range(b):
                if j > i:
                    break
                total += i * j + 1
            total *= 3
        out[0] = total
    """,
    "a_loop_keeps_what_it_reads_from_before": """
        early = a * 3
        total = 0
        for i in range(b):
            for j in range(a):
                total += early
            late = i * i + 1
            later = late * late - i
            total += later + late
        out[0] = total
    """,
    "a_copy_outlives_a_change_to_its_source": """
        x = a
        y = b
        for i in range(9):
            old = x
            x = y
            y = old + y
        kept = x
        x += 1
        out[0] = kept
        out[1] = x
    """,
    "a_copy_is_kept_from_an_earlier_round": """
        last = 0
        total = 0
        for i in range(a):
            square = i * i
            if i == b:
                last = square
            total += last + square
        out[0] = total
    """,
    "a_range_is_read_once": """
        stop = a
        rounds = 0
        for i in range(stop):
            stop -= 1
            rounds += 1
        out[0] = rounds
    """,
    "while_and_branches": """
        n = a * 9 + b
        steps = 0
        while n > 1:
            if n & 1 == 0:
                n = n >> 1
            elif steps > 40:
                break
            else:
                n = 3 * n + 1
            steps += 1 if n > 9 else 2
        out[0] = steps
        out[1] = n
    """,
    "arrays_do_not_overlap": """
        narrow = registers(9, int8)
        wide = registers(9, int128)
        single = registers(1, int32)
        for i in range(9):
            narrow[i] = -i
            wide[8 - i] = i * 1000 - a
        single[0] = b
        out[0] = narrow[a] + wide[b] + single[0]
        out[1] = wide[8] * narrow[8]
    """,
}


@pytest.mark.parametrize("body", PROGRAMS.values(), ids=PROGRAMS.keys())
def test_control_flow_is_pythons(kernel, body):
    run = kernel(body, 2)
    for a, b in itertools.product([0, 1, 3, 8], repeat=2):
        scope = {"a": a, "b": b, "out": [0, 0], "registers": lambda length, _: [None] * length}
        exec(textwrap.dedent(body), scope | dict.fromkeys(["int8", "int32", "int128"]))
        assert run(a, b) == scope["out"], (a, b)


def test_slots_are_reused_and_a_row_that_is_too_wide_is_refused(kernel):
    chain = "\n".join(["v0 = a", *(f"v{n + 1} = v{n} * 3 + b" for n in range(200)), ""])
    everything = " ^ ".join(f"v{n}" for n in range(201))
    assert bytecode_of(text_of(f"{chain}out[0] = v200"), 8).instructions > 400
    with pytest.raises(NotInterpretableError, match="slots"):
        bytecode_of(text_of(f"{chain}out[0] = {everything}"), 199)
    values = list(itertools.accumulate(range(200), lambda v, _: v * 3 + 5, initial=7))
    *_, expected = itertools.accumulate(values, operator.xor)
    run = kernel(chain + storing(["v200", everything]), 2)
    assert run(7, 5) == [wrapped(values[-1]), wrapped(expected)]


def test_a_call_outside_the_instruction_set_is_refused():
    with pytest.raises(NotInterpretableError, match=r"lacks.*primitives\.unheard_of"):
        bytecode_of(text_of("out[0] = unheard_of(a)"), 99)


def test_threads_can_parse_at_once():
    text = "def kernel(n: int):\n" + "    if n > 1:\n        n = 1 + 2 * (n - 3)\n" * 300

    def switch_threads(*_):
        time.sleep(1e-4)

    gc.callbacks.append(switch_threads)
    try:
        with ThreadPoolExecutor(4) as pool:
            kernels = list(pool.map(parse, [text] * 20, [None] * 20))
    finally:
        gc.callbacks.remove(switch_threads)
    assert len({len(kernel.body) for kernel in kernels}) == 1
