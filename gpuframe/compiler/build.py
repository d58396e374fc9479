"""The things that are compiled, and how each is made or found in the cache. Numba loads lazily."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Generic, NamedTuple, TypeVar

from gpuframe.compiler import catalog, kernel_cache
from gpuframe.compiler.front_end import parse
from gpuframe.compiler.instructions import DeviceCode, Operation, Shape
from gpuframe.compiler.interpreter.built_in import built_in_operations
from gpuframe.compiler.interpreter.bytecode import JUMP, InstructionSet
from gpuframe.compiler.interpreter.kernel import interpreter_text
from gpuframe.compiler.llvm_ir import FunctionWriter

_Product = TypeVar("_Product")

# A call costs the interpreter little, and one huge function takes far longer to optimize.
_MAX_INLINED_CHARACTERS = 20_000


class MachineCode(NamedTuple):
    symbol: str
    code: bytes


@dataclass(frozen=True)
class Compiler:
    """It is sent to the processes that compile, so it holds only what describes the target."""

    target: str
    architecture: str
    """Everything besides source text that machine code depends on."""
    frame_words: int
    """The size of an interpreting thread's frame."""
    options: tuple[object, ...] = ()

    def key(self, job: Job[Any]) -> str:
        return kernel_cache.key(repr(job), self.target, f"{self.architecture} {self.frame_words}")

    def holds(self, job: Job[Any]) -> bool:
        return kernel_cache.holds(self.key(job))

    def cached(self, job: Job[_Product]) -> _Product | None:
        product: _Product | None = kernel_cache.read(self.key(job))
        return product

    def function(self, operation: Operation) -> DeviceCode:
        """From memory, from the disk, or else from Numba."""
        job = Function(operation)
        if (code := _functions.get((self, job))) is None:
            if (code := self.cached(job)) is None:
                kernel_cache.write(self.key(job), code := job.make(self))
            _functions[self, job] = code
        return code

    def call(self, module: str, name: str, *args: object) -> Any:
        """A function of the target's `compiler`, which needs Numba, or of its `linker`."""
        return getattr(import_module(f"gpuframe.targets.{self.target}.{module}"), name)(
            *args, *self.options
        )


class Job(Generic[_Product]):
    """Its `repr` is part of its cache key."""

    def make(self, compiler: Compiler) -> _Product:
        raise NotImplementedError

    def needs_numba(self, compiler: Compiler) -> bool:
        return True


@dataclass(frozen=True)
class Function(Job[DeviceCode]):
    operation: Operation

    def make(self, compiler: Compiler) -> DeviceCode:
        code: DeviceCode = compiler.call(
            "compiler", "compile_function", self.operation, f"f{compiler.key(self)}"
        )
        return code


@dataclass(frozen=True)
class GenericKernel(Job[MachineCode]):
    """Numba compiles the function `kernel` of this module of `gpuframe.kernels`."""

    text: str

    def make(self, compiler: Compiler) -> MachineCode:
        return MachineCode(*compiler.call("compiler", "compile_kernel", self.text))


@dataclass(frozen=True)
class FusedKernel(Job[MachineCode]):
    """A pipeline's text, linked with the device functions that it calls."""

    text: str

    def make(self, compiler: Compiler) -> MachineCode:
        return MachineCode(
            "kernel", compiler.call("linker", "link", *linker_input(compiler, self.text))
        )

    def needs_numba(self, compiler: Compiler) -> bool:
        def result_of(operation: Operation) -> Shape:
            if not compiler.holds(Function(operation)):
                raise LookupError
            return compiler.function(operation).result

        try:
            parse(self.text, result_of)
        except LookupError:
            return True
        return False


@dataclass(frozen=True)
class Interpreter(Job[tuple[InstructionSet, MachineCode]]):
    def make(self, compiler: Compiler) -> tuple[InstructionSet, MachineCode]:
        calls = ((each, compiler.function(each).result) for each in catalog.operations())
        numbered = enumerate([*built_in_operations(), *calls], JUMP + 1)
        instruction_set = {operation: (opcode, result) for opcode, (operation, result) in numbered}
        text = interpreter_text(instruction_set, compiler.frame_words)
        code = compiler.call(
            "linker", "link", *linker_input(compiler, text, _MAX_INLINED_CHARACTERS)
        )
        return instruction_set, MachineCode("kernel", code)


_functions: dict[tuple[Compiler, Function], DeviceCode] = {}


def linker_input(
    compiler: Compiler, text: str, max_inlined: int = sys.maxsize
) -> tuple[FunctionWriter, list[str]]:
    """A kernel, and the LLVM modules of the device functions that it calls."""
    called: dict[Operation, DeviceCode] = {}
    kernel = parse(text, lambda each: called.setdefault(each, compiler.function(each)).result)
    modules: list[str] = []
    for _, _, (entry, *others) in called.values():
        is_large = sum(map(len, others)) > max_inlined
        modules += entry.replace("alwaysinline", "noinline") if is_large else entry, *others
    return FunctionWriter(kernel, {each: code.symbol for each, code in called.items()}), modules
