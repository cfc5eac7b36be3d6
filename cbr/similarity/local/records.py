"""Records, compared field by field."""

import datetime as dt
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from cbr import codec
from cbr.cases.strict_json import as_text, jsonable
from cbr.cases.values import DAY, is_number, plain
from cbr.errors import InputError, check_number, shown
from cbr.similarity.local.base import Local
from cbr.similarity.local.grams import Grams, words_of
from cbr.similarity.local.scorers import Scorer
from cbr.similarity.local.sparse import Entries, Sparse

# A number is a Gaussian bump over bins of its logarithm, two bins to a doubling. Two bumps that
# are d bins apart have the product exp(−d² / 4σ²), which is a half for d = 2.
_VARIANCE = 1 / math.log(2)
_BINS = np.arange(-7, 8)


def _leaves(value: Any, path: tuple[Any, ...], share: float) -> Iterator[tuple[Any, Any, float]]:
    """Each text or number in a value, with where it lies and its share of the value's weight."""
    value = plain(value)
    value = value.tolist() if isinstance(value, np.ndarray) else value
    if isinstance(value, dt.timedelta):
        value = value / DAY
    listed = isinstance(value, list | tuple)
    if listed and value and not any(isinstance(item, str) for item in value):
        value = dict(enumerate(value))
    if isinstance(value, Mapping) and value:
        for key, item in value.items():
            yield from _leaves(item, (*path, str(key)), share / len(value))
    elif isinstance(value, list | tuple | set | frozenset):
        yield path, " ".join(map(as_text, jsonable(value))), share
    elif is_number(value) and not isinstance(value, bool) and 1e-300 < abs(value) < 1e300:
        yield (*path, value > 0), abs(float(value)), share
    elif isinstance(value, str):
        yield path, value, share
    elif value is not None:
        yield (*path, as_text(value).removesuffix(".0")), "", share


class _Sharpened(Sparse):
    """Unrelated texts share many common words. If those counted in full, the vaguest solution
    would be the best answer to every query.
    """

    def scores(self, anchors: np.ndarray, others: np.ndarray) -> np.ndarray:
        return super().scores(anchors, others) ** 3


class Record(Local):
    """The default for solutions, which compares two records field by field.

    Texts and lists of texts are compared by their words and character n-grams, and numbers by
    their ratio, so that twice as much scores a half. Other values are equal or not. A field that
    only one record has scores 0, and a value that is no mapping is a record of one field. The
    weighted mean is cubed, so that a faint likeness counts for next to nothing. Nothing is fitted.

    Args:
        weights: by field; 1 unless given.

    Raises:
        InputError: if a weight is negative or no number.

    >>> cheap, dear = {"fix": "new toner", "cost": 40}, {"fix": "new toner", "cost": 80}
    >>> round(Record()(cheap, dear), 2), round(Record({"cost": 4})(cheap, dear), 2)
    (0.42, 0.22)
    """

    def __init__(self, weights: Mapping[str, float] | None = None) -> None:
        if not isinstance(weights, Mapping | None):
            raise InputError(f"weights must be a mapping by field, not {shown(weights)}.")
        self.weights = weights and {
            str(name): check_number(f"The weight of {shown(name)}", weight, least=0, most=1e100)
            for name, weight in weights.items()
        }

    def _fields(self, value: Any) -> list[tuple[Any, Any, float]]:
        weights, named = self.weights or {}, value.items() if isinstance(value, Mapping) else ()
        found = [x for key, item in named for x in _leaves(item, (key,), weights.get(key, 1.0))]
        found = [leaf for leaf in found if leaf[2]] if named else list(_leaves(value, (), 1.0))
        return found or [((), "", 1.0)]

    def _entries(self, values: Sequence[Any]) -> Entries:
        """Unit vectors, in which each field has a part of its own."""
        fields = list(map(self._fields, values))
        owners = np.repeat(np.arange(len(values)), list(map(len, fields)))
        paths, leaves, shares = zip(*(leaf for each in fields for leaf in each), strict=True)
        digests = {path: codec.digest(list(map(str, path))) for path in set(paths)}
        scales = np.sqrt(np.array(shares) / np.bincount(owners, shares)[owners])
        numeric = np.array([isinstance(leaf, float) for leaf in leaves])

        # Text without a word becomes one, so that it is like itself.
        texts = [x if words_of(x) else f"x{codec.digest(x)}" for x in leaves if isinstance(x, str)]
        grams = Grams.of(texts)
        places = 2 * np.log2([leaf for leaf in leaves if isinstance(leaf, float)])[:, None]
        bins = places.round().astype(np.int64) + _BINS
        bumps = np.exp(-((bins - places) ** 2) / (2 * _VARIANCE))

        leaf = np.flatnonzero(~numeric)[grams.owners], np.flatnonzero(numeric).repeat(len(_BINS))
        of = np.concatenate(leaf)
        items = np.append(grams.hashes, bins) ^ np.array([digests[path] for path in paths])[of]
        weights = np.append(grams.units(np.ones(len(grams.hashes))), bumps)
        weights *= (scales / np.sqrt(np.bincount(of, weights**2)))[of]
        order = np.lexsort((items, owners[of]))
        return Entries(np.bincount(owners[of]), items[order], weights[order])

    def _scorer(self) -> Scorer:
        return _Sharpened(self._entries)
