"""What a least-squares fit is, apart from its data."""

from __future__ import annotations

from typing import Literal, NamedTuple

from planner.regression import abi

Covariance = Literal["classical", "HC1", "cluster"]


class Model(NamedTuple):
    regressors: tuple[str, ...]
    intercept: bool = True
    ridge: float = 0.0
    cov: Covariance = "classical"

    @property
    def terms(self) -> tuple[str, ...]:
        return ("intercept",) * self.intercept + self.regressors

    @property
    def size(self) -> int:
        """The normal equations' variables are the constant, the regressors and the response."""
        return len(self.regressors) + 2

    @property
    def equation_words(self) -> int:
        return abi.HEADER_WORDS + abi.MOMENTS * self.size + 2 * abi.triangle(self.size)
