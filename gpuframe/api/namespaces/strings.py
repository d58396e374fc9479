"""The `.str` methods of Expr and Series."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial

from gpuframe.api.expr.arguments import (
    IntoDataType,
    IntoExpr,
    as_dtype,
    as_expression,
    as_value,
    flattened,
)
from gpuframe.api.expr.operators import Namespace, Owner
from planner.bind.checks import as_integer
from planner.bind.expressions import strings, temporal
from planner.bind.expressions.temporal import Ambiguous, TimeUnit
from planner.ir.types import Date, Datetime


class StringMethods(Namespace[Owner]):
    """Functions of UTF-8 text. A null gives null, and lengths count characters.

    A pattern is a regular expression unless `literal=True`. One with special characters runs on the
    host, once for each distinct text if those are few.
    """

    def contains(self, pattern: IntoExpr, *, literal: bool = False) -> Owner:
        """Whether the text contains `pattern`."""
        search = partial(strings.contains, is_literal=literal)
        return self._owner._map("contains", search, as_value(pattern))

    def contains_any(self, patterns: Iterable[str]) -> Owner:
        """Whether the text contains any of `patterns`, matched literally."""
        search = partial(strings.contains_any, patterns=flattened([patterns]))
        return self._owner._map("contains_any", search)

    def find(self, pattern: IntoExpr, *, literal: bool = False) -> Owner:
        """How many characters precede the first match, or null."""
        return self._owner._map(
            "find", partial(strings.find, is_literal=literal), as_value(pattern)
        )

    def starts_with(self, prefix: IntoExpr) -> Owner:
        """Whether the text begins with `prefix`."""
        return self._owner._call("starts_with", as_value(prefix))

    def ends_with(self, suffix: IntoExpr) -> Owner:
        """Whether the text ends with `suffix`."""
        return self._owner._call("ends_with", as_value(suffix))

    def count_matches(self, pattern: IntoExpr, *, literal: bool = False) -> Owner:
        """How many matches there are that do not overlap."""
        count = partial(strings.count_matches, is_literal=literal)
        return self._owner._map("count_matches", count, as_value(pattern))

    def extract(self, pattern: str, group_index: int = 1) -> Owner:
        """A group of the first match, or null. Group 0 is the whole match."""
        index = as_integer("str.extract", "group_index", group_index)
        return self._owner._map("extract", partial(strings.extract, index=index), as_value(pattern))

    def replace(
        self, pattern: IntoExpr, value: IntoExpr, *, literal: bool = False, n: int = 1
    ) -> Owner:
        """Replace the first `n` matches. In `value`, `$1` or `${name}` stands for a group."""
        most = as_integer("str.replace", "n", n)
        change = partial(strings.replace, is_literal=literal, limit=None if most < 0 else most)
        return self._owner._map("replace", change, as_value(pattern), as_value(value))

    def replace_all(self, pattern: IntoExpr, value: IntoExpr, *, literal: bool = False) -> Owner:
        """Replace every match."""
        return self.replace(pattern, value, literal=literal, n=-1)

    def to_lowercase(self) -> Owner:
        """In lower case, by Unicode's rules."""
        return self._owner._call("to_lowercase")

    def to_uppercase(self) -> Owner:
        """In upper case, by Unicode's rules."""
        return self._owner._call("to_uppercase")

    def strip_chars(self, characters: IntoExpr = None) -> Owner:
        """Without any of `characters`, or white space, at either end."""
        return self._strip(characters, start=True, end=True)

    def strip_chars_start(self, characters: IntoExpr = None) -> Owner:
        """Without any of `characters`, or white space, at the start."""
        return self._strip(characters, start=True, end=False)

    def strip_chars_end(self, characters: IntoExpr = None) -> Owner:
        """Without any of `characters`, or white space, at the end."""
        return self._strip(characters, start=False, end=True)

    def _strip(self, characters: IntoExpr, *, start: bool, end: bool) -> Owner:
        strip = partial(strings.strip, start=start, end=end)
        return self._owner._map("strip_chars", strip, as_value(characters))

    def strip_prefix(self, prefix: IntoExpr) -> Owner:
        """Without `prefix`, if the text begins with it."""
        return self._owner._map("strip_prefix", strings.strip_prefix, as_value(prefix))

    def strip_suffix(self, suffix: IntoExpr) -> Owner:
        """Without `suffix`, if the text ends with it."""
        return self._owner._map("strip_suffix", strings.strip_suffix, as_value(suffix))

    def slice(self, offset: IntoExpr, length: IntoExpr = None) -> Owner:
        """`length` characters from `offset`, which counts from the end if negative."""
        return self._owner._call("str_slice", as_expression(offset), as_expression(length))

    def head(self, n: IntoExpr) -> Owner:
        """The first `n` characters, or all but the last `-n`."""
        return self._owner._map("head", strings.head, as_expression(n))

    def tail(self, n: IntoExpr) -> Owner:
        """The last `n` characters, or all but the first `-n`."""
        return self._owner._map("tail", strings.tail, as_expression(n))

    def pad_start(self, length: IntoExpr, fill_char: str = " ") -> Owner:
        """Pad the start up to `length` characters."""
        pad = partial(strings.pad, fill=fill_char, at_start=True)
        return self._owner._map("pad_start", pad, as_expression(length))

    def pad_end(self, length: IntoExpr, fill_char: str = " ") -> Owner:
        """Pad the end up to `length` characters."""
        pad = partial(strings.pad, fill=fill_char, at_start=False)
        return self._owner._map("pad_end", pad, as_expression(length))

    def zfill(self, length: IntoExpr) -> Owner:
        """Pad with zeros, after any sign, up to `length`."""
        return self._owner._map("zfill", strings.zfill, as_expression(length))

    def split(self, by: IntoExpr) -> Owner:
        """Split into a list at each occurrence of `by`, matched literally."""
        return self._owner._call("split", as_value(by))

    def join(self, delimiter: str = "", *, ignore_nulls: bool = True) -> Owner:
        """An aggregate: the texts in row order, with `delimiter` between them.

        >>> sales.select(gf.col("shop").str.join("/")).item()
        'north/south/north'
        """
        join = partial(strings.joined, separator=delimiter, ignore_nulls=ignore_nulls)
        return self._owner._combine("join", join, shown=[delimiter])

    def strptime(
        self,
        dtype: IntoDataType,
        format: str | None = None,
        *,
        strict: bool = True,
        ambiguous: Ambiguous = "raise",
    ) -> Owner:
        """Read a Date or a Datetime by a format such as "%d/%m/%Y", or else as ISO 8601.

        A text that does not fit raises, or gives null if not `strict`.

        >>> gf.Series(["29 Feb 2024"]).str.strptime(gf.Date, "%d %b %Y").item()
        datetime.date(2024, 2, 29)
        """
        wanted = Datetime(temporal.unit_shown_by(format)) if dtype is Datetime else dtype
        read = partial(
            temporal.from_text,
            dtype=as_dtype("str.strptime", wanted),
            format=format,
            strict=strict,
            ambiguous=ambiguous,
        )
        return self._owner._map("strptime", read)

    def to_date(self, format: str | None = None, *, strict: bool = True) -> Owner:
        """Read a Date: see `strptime`."""
        return self.strptime(Date, format, strict=strict)

    def to_datetime(
        self,
        format: str | None = None,
        *,
        time_unit: TimeUnit | None = None,
        time_zone: str | None = None,
        strict: bool = True,
        ambiguous: Ambiguous = "raise",
    ) -> Owner:
        """Read a Datetime. A text with no offset is local time in `time_zone`."""
        dtype = Datetime(time_unit or temporal.unit_shown_by(format), time_zone)
        return self.strptime(dtype, format, strict=strict, ambiguous=ambiguous)

    def len_chars(self) -> Owner:
        """The number of Unicode code points."""
        return self._owner._call("len_chars")

    def len_bytes(self) -> Owner:
        """The number of bytes in UTF-8."""
        return self._owner._call("len_bytes")
