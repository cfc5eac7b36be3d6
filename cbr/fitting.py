"""`cbr.fit`: from cases to a ready engine, with "auto" choices made by inner validation."""

import itertools
import warnings
from functools import partial
from typing import Any, Literal, NamedTuple

import attrs
import numpy as np

from cbr import registry
from cbr.cases import CaseBase
from cbr.cases.intake.screening import cautions
from cbr.cycle import Engine
from cbr.cycle.aliases import EnergyLike, K, SelectionLike
from cbr.cycle.crossvalidation import CrossValidation
from cbr.cycle.engine import check_cases
from cbr.cycle.inner import engine_at
from cbr.cycle.recipe import Recipe, check_settings, is_auto
from cbr.cycle.state.snapshot import State
from cbr.cycle.tuning import held_out
from cbr.cycle.usual import usual_similarity
from cbr.errors import CBRWarning, InputError, check_choice, warn
from cbr.maintenance.plans.plan import apply_in_fit
from cbr.maintenance.selection.problem import Options, check_selectable, count_of
from cbr.maintenance.selection.repeating import selected
from cbr.maintenance.selection.selecting import DEFAULT_SHARE, planned
from cbr.outcomes import OutcomeType, outcome_type
from cbr.progress import track
from cbr.similarity.base import Similarity
from cbr.similarity.custom import SimilarityLike
from cbr.validation.references import References
from cbr.validation.sampling import sample_cases

# The more readable first. A later one must beat the best so far by that many standard errors.
READABLE = {"gower": 0.0, "additive": 0.25, "text": 0.25, "linear": 1.0}
OPAQUE = "forest"
ENERGIES = ("kernel", "coat")
NEAR_TIE, CLEAR_LEAD = 0.25, 1.0
# An opaque measure wins by a wide margin if its loss is lower by this share, and beyond doubt.
WIDE_MARGIN = 0.25
BEYOND_DOUBT = 2.0
FOLDS = 3
_FEWEST_VALIDATED = 24
_MOST_VALIDATED = 3000
# No more folds are tried once this many cases have been held out.
_ENOUGH_HELD_OUT = 1500
_MOST_KEPT_INSIDE = 200
_SELECTING = ("keep", "drop", "reference", "tolerance", "loss", "margin")

Opaque = Literal["margin", "allow", "never"]


class _Trial(NamedTuple):
    """One entry of `errors` and of `losses` for each validated case."""

    similarity: Any
    reuse: Any
    errors: np.ndarray
    losses: np.ndarray

    @property
    def readable(self) -> bool:
        return not (isinstance(self.similarity, str) and self.similarity == OPAQUE)

    def beats(self, other: "_Trial", errors: float, share: float = 0.0) -> bool:
        """Whether the loss is lower by over that many standard errors, and that share."""
        gains = other.losses - self.losses
        doubt = errors * gains.std() / np.sqrt(len(gains))
        return bool(gains.mean() > max(doubt, share * other.losses.mean()))


class _Trials:
    """The whole fit, selection included, repeated on inner folds."""

    def __init__(
        self, cases: CaseBase, recipe: Recipe, selection: Options, size: int | None
    ) -> None:
        groups = recipe.grouping.groups(cases)
        # Whole groups, unless a sample would then have too few of them.
        whole = groups is not None and groups.max() * _MOST_VALIDATED >= _FEWEST_VALIDATED * len(
            cases
        )
        rows = sample_cases(cases, _MOST_VALIDATED, recipe.seed, groups=groups if whole else None)
        self._cases = cases.take(rows)
        self._recipe = recipe
        self._select = partial(selected, selection)
        self._size = size and min(size, _MOST_KEPT_INSIDE)
        # So that a trial of another energy need not learn its measure again.
        self._measures: dict[tuple[int, int], Similarity] = {}

    def _validation(self, recipe: Recipe) -> CrossValidation:
        folds = itertools.count()

        def learn(train: CaseBase) -> State:
            key = next(folds), id(recipe.similarity)
            own = recipe.changed(similarity=self._measures.get(key, recipe.similarity))
            state = State.first(train, own, tuned=False)
            self._measures[key] = state.model.measure
            return state

        return CrossValidation(learn, self._cases, recipe, folds=FOLDS, enough=_ENOUGH_HELD_OUT)

    @property
    def possible(self) -> bool:
        return len(self._cases) >= _FEWEST_VALIDATED and bool(self._validation(self._recipe).splits)

    def trial(self, similarity: SimilarityLike, reuse: EnergyLike | None) -> _Trial:
        validation = self._validation(self._recipe.changed(similarity=similarity, reuse=reuse))
        # What holds of the chosen measure is said when it is fitted to all the cases.
        with warnings.catch_warnings(action="ignore", category=CBRWarning):
            folds = validation.at(self._size, self._select)
        found = [
            held_out(x.model.reuse, x.model.calibration(), x.index, References.apart(x.index, test))
            for x, test in folds
        ]
        return _Trial(similarity, reuse, *np.hstack(found))


def _candidates(cases: CaseBase, opaque: Opaque) -> list[str]:
    kinds = {attribute.kind for attribute in cases.schema.attributes}
    if kinds == {"text"}:
        return ["gower", "text"]
    names = [name for name in READABLE if name != "text" or "text" in kinds]
    return names + [OPAQUE] * (opaque != "never")


def _name(choice: Any) -> str:
    return choice if isinstance(choice, str) else registry.name_of(choice)


def _best_similarity(
    trials: list[_Trial], opaque: Opaque, outcome: OutcomeType
) -> tuple[_Trial, str]:
    """The trial that is taken, and why."""
    best, *others = trials
    for trial in others:
        if trial.readable and trial.beats(best, READABLE[trial.similarity]):
            best = trial
    took, rival = f"Took {_name(best.similarity)}, which can be read", trials[-1]
    if rival.readable:
        return best, f"{took}. No opaque measure was tried."
    ours, theirs = (outcome.score(float(trial.errors.mean())) for trial in (best, rival))
    if not rival.beats(best, 0):
        return best, f"{took}. That cost nothing: the opaque {OPAQUE} validated no better."
    saved = 1 - rival.losses.mean() / best.losses.mean()
    facts = (
        f"{OPAQUE} has {saved:.0%} less inner loss than {best.similarity} "
        f"({outcome.metric} {theirs:.4g} against {ours:.4g})"
    )
    if opaque == "allow" and rival.beats(best, NEAR_TIE):
        return rival, f"Took the opaque {OPAQUE}, as that is allowed: {facts}."
    if rival.beats(best, BEYOND_DOUBT, WIDE_MARGIN):
        reason = f"Took the opaque {OPAQUE}, which wins by over {WIDE_MARGIN:.0%}: {facts}."
        warn(f'{reason} Its best matches may not look like the query. opaque="never" rules it out.')
        return rival, reason
    wanted = "a clear lead" if opaque == "allow" else f"a clear lead of {WIDE_MARGIN:.0%}"
    return best, f"{took}. The cost: the opaque {facts}, and it would take {wanted}."


def _chosen(
    cases: CaseBase, validation: _Trials, similarities: Any, energies: Any, opaque: Opaque
) -> tuple[Any, Any, list[dict[str, Any]]]:
    """The similarity under the first energy, and then the energy under that similarity."""
    if not validation.possible:
        return similarities[0], energies[0], []
    outcome = outcome_type(cases)
    trials = [validation.trial(each, energies[0]) for each in track(similarities, "Comparing")]
    best, reason = _best_similarity(trials, opaque, outcome) if trials[1:] else (trials[0], "")
    for energy in energies[1:]:
        trials.append(validation.trial(best.similarity, energy))
        best = trials[-1] if trials[-1].beats(best, CLEAR_LEAD) else best
    records = [
        {
            "similarity": _name(trial.similarity),
            "reuse": _name(trial.reuse),
            "score": outcome.score(float(trial.errors.mean())),
            "loss": float(trial.losses.mean()),
            "chosen": trial is best,
            "reason": reason if trial is best else "",
        }
        for trial in trials
    ]
    return best.similarity, best.reuse, records


def fit(
    cases: CaseBase,
    similarity: SimilarityLike | None = None,
    *,
    reuse: EnergyLike | None = None,
    k: K = "auto",
    max_cases: float | None = None,
    method: SelectionLike = "energy",
    opaque: Opaque = "margin",
    **options: Any,
) -> Engine:
    """An engine fitted to the cases.

    Args:
        cases: what to learn from, and to answer from.
        similarity: a registered name, a measure, or "auto". By default it is "additive", whose
            curves also adapt each precedent to the query; "text" if all attributes are texts; and
            "gower" where there is nothing to learn from, or another energy or adaptation is named.
            "auto" takes the most readable measure that validates about as well as the best, and
            `engine.trials` shows what was tried.
        reuse: the energy: a registered name, an object, or "auto". By default it is "kernel" under
            "additive", "text" and "auto", for solutions, and for "gower" on a text; else "coat".
        k: how many cases an answer rests on; None for all, or "auto" for the best left-out score.
        max_cases: a count or a fraction to keep. The rest are archived.
        method: how those are selected: a registered name, or a function.
        opaque: when "auto" may take `forest`, whose best matches need not look like the query.
            "margin" is only for a quarter less inner loss, and warns. "allow" is whenever it
            validates better. "never" does not try it.
        **options: the other `cbr.cycle.Settings`, such as `adapt` and `random_state`, and those of
            `cbr.maintenance.select`, such as `keep`, `drop` and `tolerance`.

    Returns:
        The engine, in memory.

    Raises:
        InputError: an option is unknown or out of range, or the cases cannot serve it.

    Examples:
        >>> cases = CaseBase.from_table({"x": range(40), "y": ["low"] * 20 + ["high"] * 20}, "y")
        >>> engine = fit(cases, max_cases=4)
        >>> len(engine.cases), engine.solve({"x": 33}).outcome
        (4, 'high')
    """
    check_cases(cases)
    check_choice("opaque", opaque, ("margin", "allow", "never"))
    check_settings(options, [*_SELECTING, "max_cases", "method", "opaque"])
    rules = {name: options.pop(name) for name in _SELECTING if name in options}
    recipe = Recipe(similarity, reuse=reuse, k=k, **options)
    selection = Options(
        max_cases=max_cases,
        method=method,
        k=k,
        floor=recipe.floor,
        random_state=recipe.seed,
        **rules,
    )
    size = None
    if max_cases is not None or selection.tolerance is not None:
        check_selectable(cases)
        classes = outcome_type(cases).group_count
        size = count_of(DEFAULT_SHARE if max_cases is None else max_cases, len(cases), classes)
    elif given := [name for name, rule in rules.items() if rule is not None]:
        raise InputError(f"{given[0]} steers the selection, so it needs max_cases or tolerance.")
    for caution in cautions(cases):
        warn(caution)
    trials: list[dict[str, Any]] = []
    if is_auto(similarity) or is_auto(reuse):
        similarities = (
            _candidates(cases, opaque)
            if is_auto(similarity)
            else [similarity or usual_similarity(cases)]
        )
        energies = ENERGIES if is_auto(reuse) else [reuse or "kernel"]
        if recipe.outcome_similarity is not None and (reuse is None or is_auto(reuse)):
            energies = ["kernel" if reuse is None and cases.schema.has_solutions else "coat"]
        validation = _Trials(cases, recipe, selection, size)
        similarity, reuse, trials = _chosen(cases, validation, similarities, energies, opaque)
        recipe = recipe.changed(similarity=similarity, reuse=reuse)
    state = State.first(cases, recipe, tuned=size is None)
    engine = engine_at(attrs.evolve(state, model=attrs.evolve(state.model, trials=tuple(trials))))
    if size is not None:
        apply_in_fit(planned(engine, selection), engine)
    return engine
