import random

import polars as pl
import pyarrow as pa
import pytest

import gpuframe as gf
from tests.planner.functions.oracles import (
    assert_like_duckdb,
    assert_like_polars,
    combinations,
    compute,
)
from tests.support import assert_matches

ROWS = 3000


def random_texts(seed, longest, distinct=ROWS):
    """Few letters, so that matches and near misses fall at every alignment."""
    rng = random.Random(seed)
    letters, weights = "ab%é😀\0", (12, 8, 1, 2, 1, 1)
    texts = [
        "".join(rng.choices(letters, weights, k=rng.randrange(longest))) for _ in range(distinct)
    ]
    return [None if row % 97 == 0 else texts[row % distinct] for row in range(ROWS)]


TEXTS = pa.table(
    {
        "long": random_texts(1, 40),
        "other": random_texts(2, 14),
        "coded": pa.array(random_texts(3, 5, distinct=40)).dictionary_encode(),
        "n": [None if row % 11 == 0 else row % 61 - 30 for row in range(ROWS)],
    }
)
PLAIN = TEXTS.set_column(2, "coded", TEXTS["coded"].cast(pa.string()))


def assert_like_polars_on_plain_text(*texts):
    assert_matches(compute(TEXTS, *texts), compute(PLAIN, *texts, library=pl))


def test_comparison():
    assert_like_polars_on_plain_text(
        *("long < other", "long == other", "coded >= other", "coded != long", "coded <= coded"),
        *("long > 'aaaaaaaab'", "other == ''", "coded.eq_missing(other)"),
        *("coded == 'a'", "coded == 'absent'", "coded < 'ab'", "coded <= 'ac'", "lit('b') > coded"),
    )


def test_is_in():
    many = [text for text in TEXTS["other"].to_pylist()[:60] if text is not None]
    assert_like_polars_on_plain_text(
        *(f"{name}.is_in({items!r})" for name in ("other", "coded") for items in (many, ["a", "z"]))
    )


def test_finding():
    parts = ("", "b", "é😀", "abababa", "aaaabaaaab")
    assert_like_polars_on_plain_text(
        *(f"long.str.contains({part!r}, literal=True)" for part in parts),
        *("long.str.contains(other, literal=True)", "long.str.starts_with(other)"),
        *("long.str.ends_with(coded)", "coded.str.ends_with('a')", "coded.str.starts_with('a')"),
        "coded.str.starts_with('')",
    )


def test_a_prefix_of_the_last_characters_finds_its_codes():
    texts = ["\ud7ff", "\ud7ffa", "\ue000", "\U0010ffff", "\U0010ffffz"] * 50
    prefixes = [f"s.str.starts_with({prefix!r})" for prefix in ("\ud7ff", "\U0010ffff")]
    assert_like_polars(pa.table({"s": texts}), *prefixes)


def test_lengths_and_slices():
    assert_like_polars_on_plain_text(
        *("long.str.len_chars()", "long.str.len_bytes()", "coded.str.len_chars()"),
        *("long.str.slice(3, 2)", "long.str.slice(n)", "long.str.slice(n, 9)"),
        *("long.str.slice(-7, abs(n))", "coded.str.slice(1, 0)", "long.str.slice(0, 2) == 'ab'"),
    )


def test_a_negative_length_raises():
    with pytest.raises(gf.ComputeError, match="length is negative"):
        compute(TEXTS, "long.str.slice(0, n)")


def test_like_without_underscores():
    patterns = ("", "%", "ab%", "%ba", "a%a", "%abba%", "%aab%bba%", "a%bb%é%%a", "ab%b%ba")
    texts = [f"other LIKE '{pattern}'" for pattern in patterns]
    assert_like_duckdb(
        PLAIN, *texts, "long LIKE '%aabab%bba%'", "coded LIKE 'a%'", "coded LIKE 'a%b'"
    )


def test_like_with_underscores_and_escapes():
    patterns = ("_", "a_b%", "%_é_%", "%a__", "_%_%_", "%a%b%a%b%a%b%a")
    assert_like_duckdb(
        PLAIN,
        *(f"other LIKE '{pattern}'" for pattern in patterns),
        *("long LIKE '%a!%_%' ESCAPE '!'", "long LIKE '%!%' ESCAPE '!'", "coded NOT LIKE '_a%'"),
    )


def test_many_wildcards_do_not_multiply_the_work():
    frame = gf.DataFrame({"s": ["a" * 5000, "a" * 5000 + "b"]})
    assert frame.select(f"s LIKE '{'%a' * 200}%b' AS found").rows() == [(False,), (True,)]


def test_a_pattern_may_not_end_with_its_escape():
    frame = gf.from_arrow(combinations(s=(pa.string(), []))).lazy()
    with pytest.raises(gf.GpuFrameError, match="ends with its escape"):
        frame.filter("s LIKE 'a!' ESCAPE '!'")
