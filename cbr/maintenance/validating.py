"""Held-out scores of an engine's own settings."""

import attrs

from cbr.cycle.crossvalidation import CrossValidation
from cbr.cycle.engine import Engine
from cbr.cycle.inner import state_of
from cbr.evaluation import Validation
from cbr.evaluation.subgroups import check_by
from cbr.evaluation.validating import validation_of
from cbr.maintenance.plans.plan import Plan
from cbr.maintenance.selection.selecting import HELD_OUT, Curve, checked_folds


def validate(engine: Engine, plan: Plan | None = None, *, by: str | None = None) -> Validation:
    """Cross-validate the way that an engine was made, selection included.

    The similarity is fitted again in each fold, on the active and the pruned cases, and as many are
    selected as the engine has, in the same way. If that way is not known, or the similarity has
    changed since, each fold answers from the engine's own active cases. The folds follow its
    `group` and `time`.

    Args:
        engine: its settings are scored. It is not changed.
        plan: score its size and method, in place of the engine's.
        by: a column, for each of whose values `Validation.by` has the metrics.

    Returns:
        The scores, beside those of a constant answer.

    Raises:
        InputError: if there are too few cases to hold any out, or `by` does not suit.
    """
    state = state_of(engine)
    check_by(state.everything, by)
    if plan is None:
        folds = CrossValidation.of(state, HELD_OUT).as_curated(state)
    elif isinstance(plan._curve, Curve):
        folds = plan._curve.folds_at(len(plan.kept))
    else:
        model, _ = state.model.selected_by(plan._selection).configured(k="auto")
        planned = attrs.evolve(state, model=model)
        folds = CrossValidation.of(planned, HELD_OUT).as_curated(planned, plan.kept)
    return validation_of(checked_folds(folds), by)
