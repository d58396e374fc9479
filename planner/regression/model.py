"""What a least-squares fit is, apart from its data."""

from __future__ import annotations

from typing import Literal, NamedTuple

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
        """A system's variables are the constant, the regressors and the response."""
        return len(self.regressors) + 2

    @property
    def first_origin_word(self) -> int:
        return 2 + self.size

    @property
    def system_words(self) -> int:
        """As `gpuframe/kernels/regression/system.py` lays a system out."""
        return 2 + 3 * self.size + self.size * (self.size + 1)
