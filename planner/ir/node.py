"""Immutable nodes that compare by structure in constant time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, fields
from hashlib import blake2b
from operator import attrgetter
from typing import Any, ClassVar, TypeVar, dataclass_transform

_T = TypeVar("_T")


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(field,))
def node(cls: type[_T]) -> type[_T]:
    """Declare a subclass of `Node`."""
    declared: Any = dataclass(frozen=True, eq=False, repr=False)(cls)
    names = [each.name for each in fields(declared) if each.init]
    declared._contents = attrgetter("__class__.__name__", *names)
    return cls


@node
class Node:
    """A tree node identified by a digest of its class and fields.

    A child contributes only its own digest, so hashing and comparing never recurse, however deep
    or shared the tree is, and a cache keyed by digest keeps no table alive. The digest is taken
    from each field's `repr`, which must therefore tell unequal values apart.
    """

    digest: str = field(init=False)
    _hash: int = field(init=False)
    _contents: ClassVar[attrgetter[Any]]

    def __post_init__(self) -> None:
        # Touching `__dict__` would allocate one, for the garbage collector to visit on every pass.
        text = repr(self._contents(self)).encode("utf-8", "surrogatepass")
        digest = blake2b(text, digest_size=16).hexdigest()
        object.__setattr__(self, "digest", digest)
        object.__setattr__(self, "_hash", int(digest[:7], 16))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Node) and self.digest == other.digest

    def __hash__(self) -> int:
        return self._hash

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.digest}>"


def preorder(roots: Sequence[_T], children: Callable[[_T], Sequence[_T]]) -> Iterator[_T]:
    """Each distinct vertex of a DAG once, depth first and without recursion."""
    seen, stack = set(), list(reversed(roots))
    while stack:
        vertex = stack.pop()
        if vertex not in seen:
            seen.add(vertex)
            yield vertex
            stack.extend(reversed(children(vertex)))
