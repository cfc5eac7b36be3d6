"""Attributes of every kind as standardised numbers, which maps, trees and networks read."""

import functools
from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from cbr import codec, limits
from cbr.cases import Attribute, Table
from cbr.cases.values import is_number, rounding_noise
from cbr.cases.words import spaced_words, words
from cbr.errors import InputError, shown
from cbr.kernels.learning.features import GAP, GIVEN, VALUE, standardise
from cbr.learning.state import check, stored

# The most features that one attribute gets: for its commonest tokens, or for a vector's entries.
MOST_TOKENS = 64
MOST_ENTRIES = 1024
# An outlier lies this many times the width of the middle 96% beyond it.
_REACH = 2
_FEWEST_WINSORISED = 12
# In training no feature lies further out than this, which is 10 standard deviations.
_FARTHEST = 5.0

_short_digest = functools.lru_cache(maxsize=2**14)(codec.digest)


def digest(value: Any) -> int:
    short = type(value) is int or (type(value) is str and len(value) < 100)
    return _short_digest(value) if short else codec.digest(value)


def tokens(kind: str, value: Any, any_script: bool = True) -> dict[int, float]:
    """What a coded value is made of, by digest, with the amount of each.

    That is the words of a text, the members of a set or list, the entries of a vector or mapping,
    the nodes and edges of a graph, or else the value itself.
    """
    if kind == "category":
        return {digest(value): 1.0}
    if isinstance(value, np.ndarray):
        value = value.ravel().tolist()
    if kind == "text" and isinstance(value, str):
        value = words(value) if any_script else spaced_words(value)
    elif hasattr(value, "edges"):
        value = [("node", node) for node in value] + [("edge", edge) for edge in value.edges()]
    elif isinstance(value, list | tuple) and all(map(is_number, value)):
        value = dict(enumerate(value))
    if isinstance(value, Mapping):
        return {
            digest(key if is_number(x) else (key, x)): float(x) if is_number(x) else 1.0
            for key, x in value.items()
            if not is_number(x) or (x == x and abs(x) <= limits.MAGNITUDE)
        }
    if isinstance(value, set | frozenset):
        return dict.fromkeys(sorted(map(digest, value)), 1.0)
    return dict.fromkeys(map(digest, value if isinstance(value, list | tuple) else [value]), 1.0)


def commonest(table: Table, column: int) -> list[int]:
    """Ties go to the token that comes first, so that the names of categories play no part."""
    codes = table.data[column]
    counts: Counter[int] = Counter()
    most = MOST_TOKENS
    for code, count in Counter(codes[~np.isnan(codes)].tolist()).items():
        for token, amount in tokens(
            table.attributes[column].kind, table.value(column, code)
        ).items():
            counts[token] += count
            most = most if amount == 1 else MOST_ENTRIES
    least = 1 if len(counts) <= most else 2
    return [token for token, count in counts.most_common(most) if count >= least]


def winsorised(numbers: np.ndarray, like: np.ndarray | None = None) -> np.ndarray:
    """With what lies far outside the bulk, of these numbers or of those `like` them, drawn in."""
    like = (numbers if like is None else like).ravel()
    if len(like) < _FEWEST_WINSORISED:
        return numbers
    ends = [few := max(1, len(like) // 50), len(like) - 1 - few]
    low, high = np.partition(like, ends)[ends]
    reach = _REACH * (high - low)
    return numbers if rounding_noise(np.r_[low, high]) else numbers.clip(low - reach, high + reach)


def amounts_of(
    table: Table, column: int, slots: Mapping[int, int], any_script: bool = True
) -> np.ndarray:
    """(rows, slots): how much each value of a coded column has of the tokens that have a slot."""
    codes, kind = table.data[column], table.attributes[column].kind
    codes, inverse = np.unique(codes, return_inverse=True) if len(codes) > 1 else (codes, ...)
    amounts = np.zeros((len(codes), len(slots)))
    for row, code in enumerate(codes.tolist()):
        value = table.value(column, code)
        for token, amount in tokens(kind, value, any_script).items() if value is not None else ():
            if token in slots:
                amounts[row, slots[token]] = amount
    return amounts[inverse]


def columns_of(fitted: list[Any], attributes: tuple[Attribute, ...]) -> np.ndarray:
    """Where each fitted (name, kind) is among the attributes of a base, which may have more."""
    places = {(each.name, each.kind): column for column, each in enumerate(attributes)}
    if odd := set(fitted) - places.keys():
        names = shown(sorted({name for name, _ in odd}))
        raise InputError(
            f"This similarity was fitted on other attributes: they differ in {names}. "
            "Give the engine one that is not fitted."
        )
    return np.array([places[each] for each in fitted], np.int64)


class Block(NamedTuple):
    """The features of one attribute: its value or its tokens, then perhaps a flag for gaps."""

    name: str
    kind: str
    tokens: list[int]
    flagged: bool

    @property
    def roles(self) -> list[int]:
        values = [GIVEN] * len(self.tokens) if Attribute(self.name, self.kind).coded else [VALUE]
        return values + [GAP] * self.flagged


class Features:
    """Attributes in the order of their names. A gap is the mean, and an unseen token is ignored."""

    _any_script = True

    def __init__(self, blocks: list[Block]) -> None:
        self.blocks = blocks
        self.roles = np.array([role for block in blocks for role in block.roles], np.int64)
        self.widths = np.array([len(block.roles) for block in blocks], np.int64)
        self.starts = np.cumsum(self.widths) - self.widths
        self.width = len(self.roles)
        self.centres, self.scales = np.zeros(self.width), np.ones(self.width)

    @classmethod
    def found_in(cls, table: Table, names: Collection[str] | None = None) -> "Features":
        """Of the named attributes or else all, with the tokens of these rows, not yet scaled."""
        blocks = []
        for column, each in sorted(enumerate(table.attributes), key=lambda pair: pair[1].name):
            if names is not None and each.name not in names:
                continue
            found = commonest(table, column) if each.coded else []
            flagged = bool(np.isnan(table.data[column]).any()) or (each.coded and not found)
            blocks.append(Block(each.name, each.kind, found, flagged))
        features = cls(blocks)
        features.bind(table.attributes)
        return features

    def fit_scales(self, table: Table) -> None:
        """Numbers get unit variance. Tokens stay 0 or 1 apart, so a rare one is not blown up."""
        given = self._given(table)
        for f, (role, column) in enumerate(zip(self.roles, self._sources, strict=True)):
            values = table.data[column]
            gaps = np.isnan(values)
            values = (
                gaps * 1.0 if role == GAP else (values if role == VALUE else given[:, f])[~gaps]
            )
            values = winsorised(values)
            spread = 0.0 if rounding_noise(values) else values.std()
            binary = role != VALUE and ((values == 0) | (values == 1)).all()
            self.centres[f] = values.mean() if spread else 0.0
            self.scales[f] = 0.0 if not spread else 1.0 if binary else 1 / spread

    def bind(self, attributes: tuple[Attribute, ...]) -> None:
        """Find each attribute among the columns of a base."""
        self.columns = columns_of([block[:2] for block in self.blocks], attributes)
        self._sources = np.repeat(self.columns, self.widths)
        self._coded = [
            (int(column), int(start), {x: i for i, x in enumerate(block.tokens)})
            for column, block, start in zip(self.columns, self.blocks, self.starts, strict=True)
            if block.tokens
        ]

    def _given(self, table: Table) -> np.ndarray:
        """(rows, features), with the amounts of the tokens filled in."""
        out = np.zeros((len(table), self.width))
        for column, start, slots in self._coded:
            out[:, start : start + len(slots)] = amounts_of(table, column, slots, self._any_script)
        return out

    def __call__(self, table: Table) -> np.ndarray:
        """(rows, features)."""
        out = self._given(table)
        plan = (self._sources, self.roles, self.centres, self.scales)
        standardise(table.array, table.start, *plan, out)
        return out

    def clipped(self, table: Table) -> np.ndarray:
        """The same for training, in which an outlier would have too much pull."""
        return self(table).clip(-_FARTHEST, _FARTHEST)

    def known(self, rows: np.ndarray) -> np.ndarray:
        """(rows, attributes): where features come from a value. It misses a gap in an attribute
        that had none, or nothing else, when it was fitted.
        """
        flagged = np.array([block.flagged for block in self.blocks])
        return ~flagged | (rows[:, self.starts + self.widths - 1] <= 0)

    def get_state(self) -> dict[str, Any]:
        blocks = [block._asdict() for block in self.blocks]
        scaling = {"centres": self.centres, "scales": self.scales}
        return {"blocks": blocks, "any_script": self._any_script, **scaling}

    @classmethod
    def from_state(cls, state: Any) -> "Features":
        try:
            blocks = [Block(**block) for block in state["blocks"]]
        except (KeyError, TypeError):
            blocks = []
        check(blocks, "blocks")
        for name, kind, found, flagged in blocks:
            check(list(map(type, (name, kind, found, flagged))) == [str, str, list, bool], "blocks")
            check(all(type(x) is int for x in found) and len(set(found)) == len(found), "tokens")
            check((found or flagged) if Attribute(name, kind).coded else not found, "tokens")
        features = cls(blocks)
        features._any_script = state.get("any_script", False)
        check(type(features._any_script) is bool, "any_script")
        features.centres = stored(state, "centres", np.float64, features.width)
        features.scales = stored(state, "scales", np.float64, features.width)
        return features
