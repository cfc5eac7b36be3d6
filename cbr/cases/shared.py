"""Containers that grow without a copy, while earlier snapshots keep their view."""

import copy
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, Generic, TypeVar

from cbr import codec
from cbr.cases.spellings import Spellings
from cbr.cases.values import spelling
from cbr.cases.vectors import Vectors, as_vector, vector_key
from cbr.resources import Lock

T = TypeVar("T")


def claim(tail: set[int], length: int) -> bool:
    """Take the right to write past `length` in a shared buffer whose free end is in `tail`.

    Only one snapshot wins it, because removing from a set is atomic. The others must copy.
    """
    try:
        tail.remove(length)
    except KeyError:
        return False
    return True


class SharedList(Generic[T]):
    """An immutable sequence whose `extended` costs only the new items."""

    def __init__(self, items: Iterable[T] = ()) -> None:
        self._items = list(items)
        self._length = len(self._items)
        self._tail = {self._length}
        self._positions: dict[T, int] = {}

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[T]:
        return islice(self._items, self._length)

    def __getitem__(self, position: int) -> T:
        return self._items[range(self._length)[position]]

    def take(self, positions: Iterable[int]) -> list[T]:
        return [self._items[position] for position in positions]

    def extended(self, items: Sequence[T]) -> "SharedList[T]":
        if not claim(self._tail, self._length):
            return SharedList([*self, *items])
        longer = object.__new__(SharedList)
        self._items.extend(items)
        longer.__dict__.update(self.__dict__, _length=len(self._items))
        self._tail.add(longer._length)
        return longer

    def find(self, item: T) -> int | None:
        """The position of an item, in a list of distinct ones."""
        if (indexed := len(self._positions)) < self._length:
            unseen = self._items[indexed : self._length]
            self._positions.update(zip(unseen, range(indexed, self._length), strict=True))
        position = self._positions.get(item, self._length)
        return position if position < self._length else None


_PLAIN = frozenset({str, int, float, bool})


def key_of(value: Any) -> Hashable:
    """A dictionary key that equal values share, lists and graphs too."""
    if type(value) in _PLAIN:
        return value
    vector = as_vector(value)
    return (codec.canonical(value),) if vector is None else vector_key(value, vector)


def detached(value: Any) -> Any:
    """The value, or a copy of it if someone could change it."""
    if type(value) in _PLAIN:
        return value
    flat = type(value) is list and _PLAIN.issuperset(map(type, value))
    return value.copy() if flat else copy.deepcopy(value)


class Vocabulary:
    """The distinct values of a column. It only grows, so a code keeps its meaning.

    `mutable` says whether any value must be copied before it is handed out, and `flat` that all are
    texts, whole numbers or booleans. Vectors are held as one array, which first has room for the
    `expected` number of them. `version` is a new object whenever a value has been added.
    """

    def __init__(self) -> None:
        self.values: list[Any] | Vectors = []
        self.mutable, self.expected = False, 0
        self.flat = True
        self.version = object()
        # By the name under which a measure stores its embeddings, and then by code.
        self.embeddings: dict[str, dict[int, Any]] = {}
        self._codes: dict[Hashable, int] = {}
        self._spelt: dict[str | None, int] = {}
        self._spellings = Spellings()
        self._indexed = 0
        self._lock = Lock()

    def take(self, codes: list[int]) -> "Vocabulary":
        """A new one of those values, with their embeddings."""
        taken = Vocabulary()
        for code in codes:
            taken.add(self.values[code])
        for name, known in self.embeddings.items():
            taken.embeddings[name] = {at: known[x] for at, x in enumerate(codes) if x in known}
        return taken

    def find(self, value: Any) -> int | None:
        return self._codes.get(key_of(value))

    def find_text(self, text: str) -> int | None:
        """`find` for the commonest kind of value, which is its own key."""
        return self._codes.get(text)

    def find_alike(self, value: Any, *, label: bool = False) -> int | None:
        """The code of the value, or else of its like in another type, as "2" is of 2.

        A `label` is also found in another spelling, as "Yes" finds "yes".
        """
        code = self.find(value)
        if code is not None or (text := spelling(value)) is None:
            return code
        code = self._spelt.get(text, None if type(value) is str else self._codes.get(text))
        return self._respelt(value) if code is None and label and type(value) is str else code

    def _respelt(self, text: str) -> int | None:
        """Most columns never meet another spelling, so labels are indexed when one comes."""
        with self._lock:
            for code in range(self._indexed, len(self.values)):
                if type(known := self.values[code]) is str:
                    self._spellings.add(known)
            self._indexed = len(self.values)
            return self._codes.get(self._spellings.find(text))

    def add(self, value: Any) -> int:
        key = key_of(value)
        if key not in self._codes:
            with self._lock:
                if key not in self._codes:
                    self.mutable |= type(value) not in _PLAIN
                    self.flat &= type(value) in (str, int, bool)
                    if not self.values and (vector := as_vector(value)) is not None:
                        self.values = Vectors(value, vector, self.expected)
                    self.values.append(detached(value))
                    self.version = object()
                    self._codes[key] = len(self.values) - 1
                    if type(value) is not str:
                        self._spelt.setdefault(spelling(value), self._codes[key])
        return self._codes[key]
