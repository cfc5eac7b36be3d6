"""Held-out scores of any way to make an engine, and similarities ranked by total energy."""

import time
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from cbr import registry
from cbr.cases import CaseBase
from cbr.cycle import Engine
from cbr.cycle.engine import check_cases
from cbr.energy.coat import total_energy
from cbr.energy.outcomes import alike
from cbr.errors import InputError, check_count, check_seed
from cbr.progress import track
from cbr.similarity.custom import as_similarity
from cbr.similarity.index import CaseIndex

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["Validation", "cross_validate", "rank_similarities", "score", "split"]

_MOST_RANKED = 2000


@attrs.frozen
class Validation:
    """`scores` has one entry per fold. `baseline` is that of the commonest class, or the median."""

    metric: str
    scores: tuple[float, ...]
    baseline: float
    size: float
    seconds_per_query: float

    @property
    def score(self) -> float:
        return float(np.mean(self.scores))

    @property
    def spread(self) -> float:
        return float(np.std(self.scores))


def split(
    cases: CaseBase, *, folds: int = 5, random_state: int | None = 0
) -> list[tuple[CaseBase, CaseBase]]:
    """The training and the test cases of each fold, stratified by outcome."""
    check_cases(cases)
    if check_count("folds", folds, least=2) > len(cases):
        raise InputError(f"{len(cases)} cases are too few for {folds} folds.")
    strata = cases.class_numbers if cases.schema.has_classes else cases.outcomes
    random = np.random.default_rng(check_seed(random_state))
    order = np.lexsort([random.random(len(cases)), strata])
    fold = np.empty(len(cases), np.int64)
    # Each run of neighbours in outcome is dealt out to the folds in an order of its own.
    deals = random.random((-(-len(cases) // folds), folds)).argsort(axis=1).ravel()
    fold[order] = np.arange(len(cases)) % folds if cases.schema.has_classes else deals[: len(cases)]
    return [
        (cases.take(np.flatnonzero(fold != held)), cases.take(np.flatnonzero(fold == held)))
        for held in range(folds)
    ]


def _score(cases: CaseBase, predictions: Iterable[Any]) -> float:
    pairs = list(zip(predictions, cases.extras.values(0), strict=True))
    if cases.schema.has_classes:
        return float(np.mean([guess == truth for guess, truth in pairs]))
    errors = [abs(guess - truth) for guess, truth in pairs if guess is not None]
    return float(np.mean(errors)) if errors else np.nan


def score(engine: Engine, cases: CaseBase) -> float:
    """The accuracy on those cases, or for numbers the mean absolute error.

    An abstention is a wrong class, and is left out of an absolute error.
    """
    check_cases(cases)
    _ = cases.outcome_column
    return _score(cases, engine.predict(cases))


def _plain_guess(cases: CaseBase) -> Any:
    if cases.schema.has_classes:
        return cases.label(int(np.bincount(cases.outcomes.astype(np.int64)).argmax()))
    return float(np.median(cases.outcomes))


def cross_validate(
    make_engine: Callable[[CaseBase], Engine],
    cases: CaseBase,
    *,
    folds: int = 5,
    random_state: int | None = 0,
) -> Validation:
    """Score `make_engine(training cases)` on each fold's held-out cases."""
    rows = []
    for train, test in track(split(cases, folds=folds, random_state=random_state), "Validating"):
        engine = make_engine(train)
        engine.predict(test.take(np.arange(1)))  # so that no compiling or fitting is timed
        start = time.perf_counter()
        predictions = engine.predict(test)
        seconds = (time.perf_counter() - start) / len(test)
        baseline = _score(test, [_plain_guess(train)] * len(test))
        rows.append((_score(test, predictions), baseline, len(engine.cases), seconds))
    metric = "accuracy" if cases.schema.has_classes else "mean absolute error"
    _, baseline, size, seconds = np.mean(rows, axis=0).tolist()
    return Validation(metric, tuple(row[0] for row in rows), baseline, size, seconds)


def _inversion_rate(index: CaseIndex) -> float:
    """Γ over the triples (a, b, c) with σR(a, b) < σR(a, c): all that could be inversions."""
    outcomes, counts = np.unique(index.targets(), return_counts=True)
    possible = 0
    for anchor, count in zip(outcomes, counts.tolist(), strict=True):
        _, level = np.unique(alike(index, None, anchor, outcomes), return_inverse=True)
        possible += count * (len(index) ** 2 - int((np.bincount(level, counts) ** 2).sum())) // 2
    if not possible:
        raise InputError("Ranking similarities needs cases with more than one outcome.")
    return total_energy(index) / possible


def rank_similarities(
    cases: CaseBase,
    similarities: Iterable[Any] | Mapping[str, Any],
    *,
    random_state: int | None = 0,
) -> "pd.DataFrame":
    """Similarities by normalised total energy, best first: 0 is perfect and about 0.5 is chance.

    Each is fitted on one half of the cases and measured on the other, both ways round, so that a
    learned one is not flattered.
    """
    import pandas as pd

    if isinstance(similarities, Mapping):
        named = list(similarities.items())
    else:
        given = [similarities] if isinstance(similarities, str) else similarities
        named = [(x if isinstance(x, str) else registry.name_of(x), x) for x in given]
    seed = check_seed(random_state)
    halves = split(cases, folds=2, random_state=seed)
    energies = []
    for _, similarity in track(named, "Ranking"):
        rates = []
        for train, test in halves:
            sample = np.random.default_rng(seed).permutation(len(test))[:_MOST_RANKED]
            measure = as_similarity(similarity, seed).prepare(train)
            rates.append(_inversion_rate(CaseIndex(test.take(sample), measure)))
        energies.append(np.mean(rates))
    index = pd.Index([name for name, _ in named], name="similarity")
    return pd.DataFrame({"energy": energies}, index=index).sort_values("energy", kind="stable")
