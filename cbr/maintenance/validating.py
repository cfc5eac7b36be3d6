"""Held-out scores of an engine's own settings."""

from cbr.cycle.engine import Engine
from cbr.cycle.inner import state_of
from cbr.evaluation import Validation
from cbr.evaluation.validating import validation_of
from cbr.maintenance.plans.plan import Plan
from cbr.maintenance.selection.problem import Options, with_pruned
from cbr.maintenance.selection.selecting import Curve
from cbr.typing import K


def validate(engine: Engine, plan: Plan | None = None) -> Validation:
    """Cross-validate the way that an engine was made, selection included.

    The similarity is fitted again in each fold, on the active and the pruned cases, and as many are
    selected as the engine has. The folds follow the engine's `group` and `time`.

    Args:
        engine: its settings are scored. It is not changed.
        plan: score its size and method, in place of the engine's. A plan from a file gives only
            its size.

    Returns:
        The scores, beside those of a constant answer.

    Raises:
        InputError: if there are too few cases to hold any out.
    """
    state = state_of(engine)
    curve = None if plan is None else plan._curve
    if not isinstance(curve, Curve):
        selector, model = state.model.selector, state.model
        k: K = "auto" if plan or model.choose_k else model.reuse.k
        options = getattr(selector, "options", None) or Options(k=k, random_state=model.seed)
        curve = Curve(with_pruned(state), options.under(state))
    return validation_of(curve.folds_at(len(state.index) if plan is None else len(plan.kept)))
