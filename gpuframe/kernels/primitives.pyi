"""What each target supplies to kernels. A CPU worker is a block of one warp of one lane."""

from collections.abc import Callable
from typing import Any, Generic, TypeAlias, TypeVar

_T = TypeVar("_T")
_F = TypeVar("_F", bound=Callable[..., Any])

# Machine types. Each is also a cast. `int128` has + - * & | ^ << >> and comparisons, with other
# integers too, but no division and no conversion to or from a float: see `numeric/int128.py`.
boolean = bool
int8 = int
int16 = int
int32 = int
int64 = int
int128 = int
uint8 = int
uint16 = int
uint32 = int
uint64 = int
float32 = float
float64 = float
text = int  # an int128: the address in the low word, the length in bytes in the high one

class Pointer(Generic[_T]):
    def __getitem__(self, index: int) -> _T: ...
    def __setitem__(self, index: int, value: _T) -> None: ...

Block: TypeAlias = Pointer[int]  # the first parameter of every kernel

BLOCK: int  # threads in a block
WARP: int  # lanes in a warp
WARP_BITS: int

def device(function: _F) -> _F: ...
def exported(function: _F) -> _F:
    """A device function that pipelines call. It is built ahead, for its annotated types: `int` is
    int64, `float` is float64, and a type variable stands for each of its constraints."""

# Thread and block indices
def thread() -> int: ...
def block_index(block: Block) -> int: ...
def block_count(block: Block) -> int: ...

# Memory
def block_memory(block: Block) -> Pointer[int]:
    """The block's shared int64 words, as many as the launch asked for, uninitialised."""

def registers(count: int, kind: type[_T]) -> Pointer[_T]:
    """A thread-local array of constant size. It lives until the calling function returns."""

def pointer_to(address: int | Pointer[Any], kind: type[_T]) -> Pointer[_T]: ...
def address_of(pointer: Pointer[Any]) -> int: ...
def advance(pointer: Pointer[_T], count: int) -> Pointer[_T]: ...
def load_if(condition: bool, pointer: Pointer[_T], index: int) -> _T:
    """`pointer[index]` or zero, with no branch. Only for memory that the kernel does not write."""

def load_unaligned(address: int) -> int:
    """An int64 at any address. A GPU moves it a byte at a time, as it does in `store_unaligned`."""

def store_unaligned(address: int, word: int) -> None: ...
def issue_loads() -> None:
    """A scheduling barrier: every earlier load is issued before anything later runs."""

# Values
def select(condition: bool, if_true: _T, if_false: _T) -> _T: ...
def bits_of(value: float) -> int: ...
def float_from(bits: int) -> float: ...
def fma(a: float, b: float, c: float) -> float: ...
def popcount(bits: int) -> int: ...
def leading_zeros(word: int) -> int: ...

# Warp and block collectives: every lane must make these calls together
def sync() -> None: ...
def sync_warp() -> None:
    """What the lanes wrote before this, the others can read after it."""

def ballot(vote: bool) -> int: ...
def shuffle(value: _T, lane: int) -> _T:
    """Another lane's value: a number, or a nested tuple of numbers."""

def shuffle_up(value: _T, distance: int) -> _T:
    """The lowest lanes keep their own value. A constant `distance` takes no register."""

# Between blocks. Atomics convert their index and value, and return what was there before.
def atomic_add(pointer: Pointer[_T], index: int, value: _T) -> _T: ...
def atomic_or(pointer: Pointer[int], index: int, value: int) -> int: ...
def atomic_and(pointer: Pointer[int], index: int, value: int) -> int: ...
def atomic_max(pointer: Pointer[int], index: int, value: int) -> int:
    """Signed or unsigned as the pointer is."""

def compare_and_swap(pointer: Pointer[int], index: int, expected: int, value: int) -> int: ...
def load_relaxed(words: Pointer[int], index: int) -> int:
    """A load that sees other blocks' writes, and is safe to spin on."""

def store_relaxed(words: Pointer[int], index: int, value: int) -> None: ...
def fence() -> None:
    """A device-wide memory fence. The writer calls it before publishing an address (release), and
    the reader after seeing that address (acquire). Otherwise the reader may get stale bytes.
    """

def backoff() -> None:
    """Call this in a spin loop that waits for another block."""

# A number or nested tuple of numbers as 32-bit pieces, for publishing states of any shape
def piece_count(value: object) -> int: ...
def to_pieces(value: object) -> tuple[int, ...]: ...
def from_pieces(like: _T, pieces: Pointer[int]) -> _T: ...

# UDFs, which report a fault code where Python would raise
def user_function(digest: str, checks: Any, stand_ins: Any) -> Callable[..., Any]:
    """The device function of a published snapshot, with `checks` after its operations."""

def attempt(function: Callable[..., _T], args: tuple[Any, ...]) -> tuple[int, _T]:
    """Like `try`: returns (fault code, zeros) or (0, result)."""

def abandon_if(condition: bool, code: int) -> None:
    """Like `raise`: unwinds to the nearest `attempt`."""

def has_integer_type(value: object) -> bool:
    """Whether the value's type is an integer. This is a constant."""

def widened(value: object) -> int:
    """An integer or a Boolean as an int128, and anything else as zero."""
