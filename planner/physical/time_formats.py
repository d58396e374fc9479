"""Formats such as "%Y-%m-%d", as the steps that `kernels/temporal/formatting.py` follows."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from planner.errors import InvalidOperationError
from planner.physical import abi

CLOCK_FIELDS = "HIMSpPfz"
READABLE_FIELDS = "=YymdjHIMSfzsBApP"


class Step(NamedTuple):
    field: str
    """A directive's letter, or `=` for the byte that is in `width`."""
    width: int
    """In digits or letters. A fraction of width 0 takes groups of three, and of 1 any digits.

    An offset of width 2 omits zero minutes, and one of width 0 is read but not applied.
    """
    mark: str = "\0"
    """What pads a number, starts a fraction, or parts an offset's hours from its minutes.

    A year that is padded with zeros is read only with four digits. Seconds marked `#` are read only
    up to 59, and others may be a leap second.
    """


_PADS = {"-": "\0", "_": " ", "0": "0"}
_NUMBERS = {
    **{letter: Step(letter, 4, "0") for letter in "YG"},
    **{letter: Step(letter, 2, "0") for letter in "CymdHIMSUWV"},
    **{letter: Step(letter, 1, "0") for letter in "quws"},
    "j": Step("j", 3, "0"),
    "e": Step("d", 2, " "),
    "k": Step("H", 2, " "),
    "l": Step("I", 2, " "),
}
_DIRECTIVES = {
    **_NUMBERS,
    **{
        flag + letter: step._replace(mark=pad)
        for letter, step in _NUMBERS.items()
        for flag, pad in _PADS.items()
    },
    **{letter: Step(letter, abi.NAME_BYTES) for letter in "BApP"},
    **{letter: Step(field, 3) for letter, field in zip("bha", "BBA", strict=True)},
    **{f"{digits}f": Step("f", digits) for digits in (3, 6, 9)},
    **{f".{digits}f": Step("f", digits, ".") for digits in (3, 6, 9)},
    "#S": Step("S", 2, chr(abi.NO_LEAP_SECOND)),
    "f": Step("f", 9),
    ".f": Step("f", 0, "."),
    ".-f": Step("f", 1, "."),
    "z": Step("z", 4),
    "#z": Step("z", 2, ":"),
    ":z": Step("z", 4, ":"),
    **{
        letter: Step(chr(abi.LITERAL_STEP), ord(byte))
        for letter, byte in zip("%tn", "%\t\n", strict=True)
    },
}
_SHORTHANDS = {
    "F": "%Y-%m-%d",
    "D": "%m/%d/%y",
    "x": "%m/%d/%y",
    "v": "%e-%b-%Y",
    "R": "%H:%M",
    "T": "%H:%M:%S",
    "X": "%H:%M:%S",
    "r": "%I:%M:%S %p",
    "c": "%a %b %e %H:%M:%S %Y",
    "+": "%Y-%m-%dT%H:%M:%S%.f%:z",
}
DIRECTIVE = re.compile(r"%([-_0-9.:#]*.?)", re.DOTALL)


def fields_of(operation: str, format: str) -> set[str]:
    if not isinstance(format, str):
        raise InvalidOperationError(
            f"{operation}: the format must be text such as '%Y-%m-%d', not {format!r}."
        )
    return {step.field for step in _steps(operation, format)}


@lru_cache(maxsize=256)
def _steps(operation: str, format: str) -> tuple[Step, ...]:
    steps: list[Step] = []
    for position, part in enumerate(DIRECTIVE.split(format)):
        if position % 2 == 0:
            steps += [Step(chr(abi.LITERAL_STEP), byte) for byte in part.encode(errors="replace")]
        elif part in _SHORTHANDS:
            steps += _steps(operation, _SHORTHANDS[part])
        elif part in _DIRECTIVES:
            steps.append(_DIRECTIVES[part])
        else:
            raise InvalidOperationError(
                f"{operation}: the directive {'%' + part!r} in {format!r} is not supported. "
                "Use others, such as %Y %m %d %H %M %S %.f %z, and %% for a percent sign."
            )
    return tuple(steps)


def encoded(
    format: str,
    *,
    ignores_offset: bool = False,
    is_date: bool = False,
    is_posix: bool = False,
    is_prefix: bool = False,
) -> bytes:
    """Three bytes for each step of a format that has been checked, and three zeros to end it.

    With `is_posix`, spaces must be where the format has them, `%y` reads 69 as 1969, and a weekday
    is not checked. With `is_prefix`, any text may follow.
    """

    def as_read(step: Step) -> Step:
        if step.field == "z" and ignores_offset:
            return Step("z", 0)
        # Seconds are checked but not applied, so that 23:59:60 stays on its day.
        is_ignored = step.field == "S" and is_date and step.mark != chr(abi.NO_LEAP_SECOND)
        return Step(chr(abi.IGNORED_SECOND), 2) if is_ignored else step

    steps = [Step(chr(abi.POSIX_STEP), 0)] * is_posix + list(map(as_read, _steps("format", format)))
    steps += [Step(chr(abi.ANY_REST), 0)] * is_prefix + [Step("\0", 0)]
    return b"".join(bytes([ord(field), width, ord(mark)]) for field, width, mark in steps)
