"""What an engine has measured on cases left out, to say how far an answer can be trusted."""

from typing import NamedTuple

import attrs
import numpy as np

from cbr.similarity.base import Similarity

# About this share of ordinary queries are taken for unfamiliar.
UNFAMILIAR = 0.02


class Scores(NamedTuple):
    """Sorted nonconformity scores. That of a number is its error ÷ (its spread + `offset`).

    `classes` has the digest of the class behind each, or is None if all classes share one bound.
    """

    values: np.ndarray
    offset: float = 1.0
    classes: np.ndarray | None = None


@attrs.define(eq=False)
class Scales:
    """Each is worked out when it is first needed, and then stays until the model is fitted again.

    `closeness` has the sorted best keys of cases left out, by the attributes that a query leaves
    out. `plain` is the measure that judges familiarity in place of a learned one. `abridged` says
    that the pruned cases are gone, so that `closeness` is to the kept ones alone. `skips_gaps` says
    that `closeness` is to the cases with their gaps left unfilled, as formats 1 and 2 hold it.
    `partial` has the scores of queries by what they leave out, and by all that they lack. Under
    `basic_bounds`, as in those formats, they get the bounds of whole ones, and a set goes by
    the probabilities alone.
    """

    closeness: dict[frozenset[str], np.ndarray] = attrs.field(factory=dict)
    plain: Similarity | None = None
    abridged: bool = False
    skips_gaps: bool = False
    basic_bounds: bool = False
    scores: Scores | None = None
    partial: dict[tuple[frozenset[str], frozenset[str]], Scores] = attrs.field(factory=dict)
