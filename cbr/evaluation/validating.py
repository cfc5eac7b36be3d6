"""Held-out scores of an engine, or of any way to make one."""

import time
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from cbr.cases import CaseBase
from cbr.cycle import Engine
from cbr.cycle.crossvalidation import CrossValidation, Fold
from cbr.cycle.engine import check_cases
from cbr.cycle.inner import engine_at, state_of
from cbr.cycle.recipe import Recipe
from cbr.cycle.state.snapshot import State
from cbr.errors import InputError, check_seed, shown
from cbr.evaluation.metrics import Metrics, Tested, compared, no_better, plain_guess, score_of
from cbr.evaluation.subgroups import by_value, check_by
from cbr.lazy import cached_property
from cbr.outcomes import outcome_type
from cbr.validation.folds import Grouping

if TYPE_CHECKING:
    import pandas as pd


@attrs.frozen(slots=False)
class Validation:
    """Scores on cases that no fitting saw.

    Attributes:
        metric: "accuracy", for numbers "mean absolute error", or for solutions "mean similarity".
        scores: that metric on each fold.
        baseline: that metric for a constant answer: the commonest class, or the median.
        size: the mean number of active cases.
        seconds_per_query: in a batch.
        by: if a column was named, a row for each of its values, or else None. It has the count of
            held-out `cases`, and each of the `metrics` that is one number, beside the constant
            answer's: `accuracy`, `baseline_accuracy` ... A gap is the value None, and a quantity
            with many values is cut into four ranges.
    """

    metric: str
    scores: tuple[float, ...]
    baseline: float
    size: float
    seconds_per_query: float
    by: "pd.DataFrame | None" = attrs.field(default=None, kw_only=True, eq=False, repr=False)
    _compare: Callable[[], tuple[Metrics, Metrics]] | None = attrs.field(
        default=None, kw_only=True, eq=False, repr=False
    )

    def __getstate__(self) -> dict[str, Any]:
        """With the metrics, and without the engines that they are worked out from."""
        return self.__dict__ | {"_compared": self._compared, "_compare": None}

    @cached_property
    def _compared(self) -> tuple[Metrics, Metrics]:
        return self._compare() if self._compare else ({}, {})

    @property
    def score(self) -> float:
        """The mean of `scores`."""
        return float(np.mean(self.scores))

    @property
    def spread(self) -> float:
        """The standard deviation of `scores`."""
        return float(np.std(self.scores))

    @property
    def metrics(self) -> Mapping[str, Any]:
        """Every metric by name, over all held-out cases together. It is worked out when first read.

        For classes: `accuracy`, `balanced_accuracy`, `log_loss`, `auc`, `calibration_error` and
        `expected_cost`; `precision` and `recall` by class; and the table `confusion`. For numbers:
        `mae`, `rmse`, `r2`, and the `coverage` and `width` of 90% intervals. For
        solutions: `mean_similarity`. For all: the share
        that was `answered`, and the tables `calibration` and `abstention`.
        """
        return self._compared[0]

    @property
    def baseline_metrics(self) -> Mapping[str, Any]:
        """The same for a constant answer, which looks at the training outcomes alone."""
        return self._compared[1]

    @property
    def no_better(self) -> list[str]:
        """The names of the main metrics in which the engine does not beat the constant answer."""
        return no_better(*self._compared)


def split(
    cases: CaseBase,
    *,
    folds: int = 5,
    random_state: int | None = 0,
    group: str | None = None,
    time: str | None = None,
) -> list[tuple[CaseBase, CaseBase]]:
    """Cut cases into folds, stratified by outcome.

    Args:
        cases: with an outcome.
        folds: how many.
        random_state: seeds the deal.
        group: a column, such as the patient. Cases that share its value stay in one fold.
        time: a column of dates or numbers. The cases are cut into `folds` + 1 periods, and each
            but the first is tested with those before it as its training cases.

    Returns:
        The training and the test cases of each fold.

    Raises:
        InputError: if there are too few cases, groups or times, or a column does not suit.
    """
    check_cases(cases)
    found = Grouping(group, time).folds(cases, folds, check_seed(random_state))
    return [(cases.take(train), cases.take(test)) for train, test in found]


def score(engine: Engine, cases: CaseBase) -> float:
    """One score of an engine.

    Args:
        engine: the engine to ask.
        cases: with known outcomes. The score is honest only if the engine never saw them.

    Returns:
        The accuracy, or for numbers the mean absolute error. An abstention is a wrong class, and
        is left out of an absolute error.

    Raises:
        InputError: if the cases have no outcome.
    """
    check_cases(cases)
    _ = cases.outcome_column
    return score_of(engine, cases, engine.predict(cases))


def validation_of(folds: Iterable[Fold], by: str | None = None) -> Validation:
    rows, tested = [], []
    for state, test in folds:
        engine, (train, _) = engine_at(state), state.known()
        engine.predict(test.take(np.arange(1)))  # so that no compiling or fitting is timed
        start = time.perf_counter()
        answers = engine.predict(test)
        seconds = (time.perf_counter() - start) / len(test)
        baseline = score_of(engine, test, [plain_guess(train)] * len(test))
        rows.append((score_of(engine, test, answers), baseline, len(engine.cases), seconds))
        tested.append(Tested(engine, train, test, answers.tolist()))
    _, baseline, size, seconds = np.mean(rows, axis=0).tolist()
    metric, scores = outcome_type(train).metric, tuple(row[0] for row in rows)
    groups = None if by is None else by_value(tested, by)
    compare = partial(compared, tested)
    return Validation(metric, scores, baseline, size, seconds, by=groups, compare=compare)


def holdout(engine: Engine, cases: CaseBase, *, by: str | None = None) -> Validation:
    """Score a ready engine on cases that were kept from it.

    Args:
        engine: the engine to ask.
        cases: with known outcomes, which played no part in fitting it.
        by: a column, for each of whose values `Validation.by` has the metrics.

    Returns:
        A `Validation` of one fold.

    Raises:
        InputError: if there is no case, the cases have no outcome, or `by` does not suit.
    """
    state = state_of(engine)
    check_cases(cases)
    if not len(cases.outcomes):
        raise InputError("There is no case to score the engine on.")
    check_by(cases, by)
    return validation_of([Fold(state, cases)], by)


def cross_validate(
    make_engine: Callable[[CaseBase], Engine],
    cases: CaseBase,
    *,
    folds: int = 5,
    random_state: int | None = 0,
    group: str | None = None,
    time: str | None = None,
    by: str | None = None,
) -> Validation:
    """Score a way to make an engine, on each fold's held-out cases.

    >>> import cbr
    >>> cases = CaseBase.from_table({"x": range(40), "y": ["a"] * 30 + ["b"] * 10}, "y")
    >>> found = cross_validate(lambda train: cbr.Engine(train, k=3), cases)
    >>> found.score > found.baseline == 0.75, found.metrics["recall"]["a"] > 0.9
    (True, True)

    Args:
        make_engine: a function from training cases to an engine, such as `cbr.fit`.
        cases: with an outcome.
        folds: how many.
        random_state: seeds the folds.
        group: a column whose cases stay together, as in `split`. By default, the engine's own.
        time: a column by which only the past predicts, as in `split`. By default, the engine's.
        by: a column, for each of whose values `Validation.by` has the metrics. It may be one that
            is ignored.

    Returns:
        The scores, beside those of a constant answer.

    Raises:
        InputError: if the cases cannot be split so, or `by` does not suit.
    """
    if not callable(make_engine):
        raise InputError(
            f"make_engine must be a function of the training cases, such as cbr.fit, not "
            f"{shown(make_engine)}. For a ready engine, use holdout or cbr.maintenance.validate."
        )
    check_cases(cases)
    check_by(cases, by)
    asked = Recipe(group=group, time=time, random_state=random_state)
    trained: list[State] = []

    def fit(train: CaseBase) -> State:
        return trained.pop() if trained else state_of(make_engine(train))

    # Only an engine can say which group and time it was given, so the first is made ahead.
    first = fit(cases.take(CrossValidation(fit, cases, asked, folds=folds).splits[0][0]))
    own = first.model.recipe
    recipe = asked.changed(group=group or own.group, time=time or own.time)
    if recipe.grouping == asked.grouping:
        trained.append(first)
    return validation_of(CrossValidation(fit, cases, recipe, folds=folds).folds, by)
