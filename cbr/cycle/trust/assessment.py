"""How far the answers to some queries can be trusted, and what a saved model needs to say so."""

from typing import Any

import attrs
import numpy as np

from cbr.cases.query.coding import Queries
from cbr.cycle.answering.answers import Answers
from cbr.cycle.model import Model
from cbr.cycle.state.snapshot import State
from cbr.cycle.trust import conformal, familiarity, novelty, partial
from cbr.cycle.trust.scales import Scores
from cbr.errors import CBRError, warn
from cbr.lazy import cached_property


class Trust:
    """For a block of queries and their answers. Each part is worked out when first read."""

    def __init__(self, state: State, queries: Queries, answers: Answers) -> None:
        self.state, self.queries, self.answers = state, queries, answers
        self._ranges: dict[tuple[float, bool], Any] = {}

    @cached_property
    def familiarity(self) -> np.ndarray:
        return familiarity.familiarity(self.state, self.queries, self.answers.near)

    def novelties(self, row: int) -> list[novelty.Novelty]:
        return novelty.novelties(self.state, self.queries.table[row : row + 1])

    def missed(self, row: int) -> list[str]:
        """The attributes that one query lacks and that matter, the most first."""
        if self.state.index.outcome_type.bounded:
            return []
        query = Queries(self.queries.table[row : row + 1], self.queries.absent)
        return partial.missed(self.state, *partial.lacking(self.state, query))

    def ranges(self, level: float, *, numeric: bool) -> Any:
        """For each query, its interval or its set of outcomes."""
        key = (conformal.checked_level(level), numeric)
        if key not in self._ranges:
            bound = conformal.Bound(self.state, level, numeric=numeric)
            self._ranges[key] = bound(self.answers, self.queries)
        return self._ranges[key]


def _keep_scores(state: State) -> None:
    """A model is saved even if it cannot be calibrated. Its intervals then say that they lack
    support.
    """
    if not state.index.cases.schema.outcome or not len(state.index):
        return
    try:
        conformal.scores(state)
    except CBRError as error:
        warn(f"The saved model will give no intervals or outcome sets. {error}")
        state.model.scales.scores = Scores(np.zeros(0))


def settle(state: State) -> None:
    """Work out now all that is else left until it is first needed."""
    familiarity.settle(state)
    _keep_scores(state)


def before_saving(state: State) -> None:
    """Work out what would come out differently from the file alone."""
    if state.model.provisional:
        return
    if state.model.recipe.min_familiarity is not None:
        familiarity.settle(state)
    if (selection := state.model.recipe.selection) and selection.to_data() is None:
        _keep_scores(state)


def without_archive(state: State) -> Model:
    """The model with what only the pruned cases can tell."""
    _keep_scores(state)
    return attrs.evolve(state.model, scales=familiarity.abridged(state))
