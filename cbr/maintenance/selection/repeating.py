"""Running a selection method, and the stored form in which validation runs it again."""

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from cbr import registry
from cbr.cases.casebase import to_ids
from cbr.cycle.crossvalidation import pruned
from cbr.cycle.inner import State, engine_at
from cbr.cycle.tuning import Tuned
from cbr.errors import InputError, PluginError
from cbr.maintenance.selection.problem import Method, Options, Problem

# The options that say how cases are chosen, whichever cases they are.
_LASTING = ("method", "loss", "margin", "class_weights", "floor", "random_state")


def solved(state: State, problem: Problem, *, in_fold: bool = False) -> tuple[np.ndarray, Tuned]:
    """The positions to keep, and the k and the calibration for them.

    A user's function may name any id of the whole base, and a fold has only some of those.
    """
    method, cases = problem.options.method, state.index.cases
    if isinstance(method, Method):
        chosen, ks = method.choose_shuffled(problem)
    else:
        ks = None
        with registry.blaming(method, "selection method"):
            ids = method(engine_at(state), problem.size, problem.options.random_state)
        try:
            chosen = cases.positions([id for id in to_ids(ids) if id in cases or not in_fold])
        except InputError as error:
            raise PluginError(f"The selection method {registry.label(method)}: {error}") from None
    kept = problem.completed(chosen, problem.size)
    return kept, problem.tuned(kept, problem.ks or ks)


def selected(options: Options, state: State, size: int) -> State:
    """A fold's state, with that many cases active."""
    options = options.within(state.index.cases, size).under(state)
    kept, tuned = solved(state, Problem(state.index, state.model.reuse, options), in_fold=True)
    model = state.model.tuned(tuned.k, tuned.calibration).selected_by(Selection.of(options))
    return pruned(state, kept, model)


@attrs.frozen
class Selection:
    """How a base was selected, as its recipe holds that. Pins and bans are the engine's own."""

    options: Options = attrs.field(factory=Options)

    @classmethod
    def of(cls, options: Options) -> "Selection | None":
        """None if the cases were chosen for references, which the engine does not keep."""
        if options.reference is not None:
            return None
        return cls(Options(**{name: getattr(options, name) for name in _LASTING}))

    def applied(self, state: State, size: int) -> State:
        return selected(attrs.evolve(self.options, k=state.model.recipe.k), state, size)

    def to_data(self) -> Mapping[str, object] | None:
        if registry.identify(self.options.method) is None:
            return None
        return {name: getattr(self.options, name) for name in _LASTING}

    @classmethod
    def from_data(cls, data: Mapping[str, Any] | None) -> "Selection | None":
        if data is None:
            return None
        if not isinstance(data, Mapping) or not data.keys() <= set(_LASTING):
            raise InputError("The stored selection is malformed.")
        return cls(Options(**data))
