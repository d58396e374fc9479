"""What the `.dt`, `.list` and `.str` methods of Expr and Series share."""

from __future__ import annotations

from typing import Generic, TypeVar

from gpuframe.api.expr.operators import Operators
from gpuframe.api.missing import ExplainsMissing

Owner = TypeVar("Owner", bound=Operators)


class Namespace(ExplainsMissing, Generic[Owner]):
    def __init__(self, owner: Owner) -> None:
        self._owner = owner
