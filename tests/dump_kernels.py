"""Prints the generated kernels of the TPC-H, workload and sample queries, for both targets.

Run `python -m tests.dump_kernels` before and after a refactoring, and diff the two. Device
functions are numbered in order of use, so that moving or renaming one changes nothing.
"""

import re
import tempfile

import gpuframe as gf
from benchmarks.tpch import data as tpch
from benchmarks.workloads.suite import JOBS
from gpuframe.targets import cpu, cuda
from tests.kernel_kinds import QUERIES, sample_frame
from tests.programs import kernel_texts

SCALE = 0.01
IMPORT = re.compile(r"^from \.\S+ import (.*)\n", re.MULTILINE)
UDF_DIGEST = re.compile(r"'[0-9a-f]{32}'")  # It covers the path of the checkout.


def queries():
    with tempfile.TemporaryDirectory() as folder:
        tables = {name: gf.from_arrow(t) for name, t in tpch.generate(SCALE, folder).items()}
    for number in tpch.QUERIES:
        yield f"tpch {number}", gf.sql(tpch.query_text(number, SCALE), **tables)
    frames = {}
    for name, (family, query) in JOBS.items():
        if family not in frames:
            frames[family] = {key: gf.from_arrow(t).lazy() for key, t in family.tables().items()}
        yield name, query(gf, frames[family])
    sample = sample_frame()
    for name, query in QUERIES.items():
        yield name, query(sample)


def without_names(text):
    imported = {name for names in IMPORT.findall(text) for name in names.split(", ")}
    numbers = {}

    def numbered(word):
        is_imported = word[0] in imported
        return numbers.setdefault(word[0], f"device{len(numbers)}") if is_imported else word[0]

    return re.sub(r"\w+", numbered, UDF_DIGEST.sub("udf", IMPORT.sub("", text)))


def main():
    for name, query in queries():
        for target in (cpu, cuda):
            for reproducible in (False, True):
                with gf.config(reproducible=reproducible):
                    texts = kernel_texts(query._plan, target.PROFILE)
                print(f"# {name}, {target.__name__}, {reproducible=}")
                print(*map(without_names, texts), sep="\n")


if __name__ == "__main__":
    main()
