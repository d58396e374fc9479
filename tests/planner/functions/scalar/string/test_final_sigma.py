"""Unicode's Final_Sigma rule, which looks past marks and some punctuation."""

import polars as pl

import gpuframe as gf
from tests.support import assert_matches


def test_a_sigma_is_final_only_at_the_end_of_a_word():
    texts = ["Σ", "AΣ", "AΣA", "AΣ'A", "A.Σ", "A\u0301Σ\u0301", "AΣ\u0301A", "'Σ", "ªΣ", "1Σ"]
    texts += ["AΣ\U000e0100B", "A\U0001d400Σ", "A\U00020000Σ", "ΣΣΣ", None]
    assert_matches(gf.Series(texts).str.to_lowercase(), pl.Series(texts).str.to_lowercase())
