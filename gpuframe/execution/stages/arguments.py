"""The words that a pipeline's kernel is launched with."""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from functools import cached_property
from operator import attrgetter

import numpy as np

from gpuframe.codegen import KernelSource
from gpuframe.codegen.writer import Parameter
from gpuframe.columns.dictionary import TextDictionary
from gpuframe.execution.run import Run, data_of
from gpuframe.targets.base import Buffer, HostBytes, Target
from planner.ir.machine import INT128
from planner.physical.values import Address, Argument, Blob, Heap, RuntimeSize


class Arguments:
    def __init__(self, source: KernelSource, target: Target, blobs: dict[Blob, Buffer]) -> None:
        """`blobs` gets the constant bytes that are uploaded, which both tiers share."""
        self.source, self._target, self._blobs = source, target, blobs

    def words(self, run: Run) -> list[int | float]:
        constants, variables = self._template
        words = constants.copy()
        for place, word in variables:
            words[place] = word(run)
        return words

    @cached_property
    def _template(self) -> tuple[list[int | float], list[tuple[int, Callable[[Run], int]]]]:
        """The words that every launch passes, and the places of those that each run supplies."""
        words = [word for parameter in self.source.parameters for word in self._words(parameter)]
        variables = [(place, word) for place, word in enumerate(words) if callable(word)]
        return [0 if callable(word) else word for word in words], variables

    def _words(self, parameter: Parameter) -> list[int | float | Callable[[Run], int]]:
        match parameter:
            case Blob(content=content):
                if parameter not in self._blobs:
                    uploaded = self._target.uploaded(np.frombuffer(content, np.uint8))
                    self._blobs.setdefault(parameter, uploaded)  # Another thread may have won.
                return [self._blobs[parameter].address]
            case Heap(machine=machine):
                return [attrgetter("heap" if machine.is_pointer else "heap_capacity")]
            case Address(buffer=buffer, part="dictionary"):
                assert isinstance(buffer.layout.dictionary, TextDictionary)
                return [data_of(buffer.layout.dictionary.entries).address]
            case Address(buffer=buffer, part=part):
                return [lambda run: getattr(run.columns[buffer], part).address]
            case Argument(value=RuntimeSize() as count):
                return [lambda run: run.counts[count], *[0] * (parameter.machine == INT128)]
        assert not isinstance(parameter.value, RuntimeSize)
        if parameter.machine.is_float:
            return [float(parameter.value)]
        shifts = (0, 64) if parameter.machine == INT128 else (0,)
        return [
            ((int(parameter.value) >> shift) + (1 << 63)) % (1 << 64) - (1 << 63)
            for shift in shifts
        ]


def as_bytes(words: Sequence[int | float]) -> HostBytes:
    formats = "".join("d" if isinstance(word, float) else "q" for word in words)
    return np.frombuffer(struct.pack(formats, *words), np.uint8)
