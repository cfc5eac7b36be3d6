"""From cases to the saved state of an additive measure."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cbr.cases import CaseBase
from cbr.errors import InputError, check_choice, unknown
from cbr.learning.additive.boosting import Booster, Fit, Goal, LogOdds, Nearness, purified
from cbr.learning.additive.recurring import acts_as_label
from cbr.learning.base import Membership
from cbr.learning.constraints import totals
from cbr.learning.encoding.axes import Axes, Basis, Source
from cbr.learning.encoding.features import digest, winsorised
from cbr.learning.outcomes import Outcomes
from cbr.learning.text.scores import TextScores, texts_of
from cbr.learning.training import training_sample
from cbr.resources import check_memory
from cbr.validation.folds import Grouping

# With more classes than this, the scores are that many directions in which the classes differ.
MOST_SCORES = 32
# Training reads a sample of at most this many cases, and this many cells of cases × axes × scores.
MOST_ROWS = 30_000
MOST_CELLS = 2**23
_FEWEST_SAMPLED = 2000
_BYTES_PER_VALUE = 64
# In mean deviations. An outcome so far out is a slip, and would drown the others in the loss.
_FARTHEST = 300.0
# In nats for each held-out case. Numbers are taken for labels only if that matters, since they
# make a curve harder to read and an answer slower.
_GAIN_OF_LABELS = 0.01
_DIRECTIONS = {"increasing": 1, "decreasing": -1}


def _class_codes(axes: Axes, places: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """(classes, MOST_SCORES): each class on the main directions among the means of the classes."""
    matrix, sizes = Basis(axes.sizes).matrix(places), np.bincount(classes)
    masses = matrix.sum(axis=0)
    common = np.argsort(-masses, kind="stable")[:1024]
    means = totals(classes, matrix[:, common], len(sizes)).toarray() / sizes[:, None]
    means = (means - means.mean(axis=0)) / np.sqrt(masses[common] + 1)
    codes = np.linalg.svd(means, full_matrices=False).U[:, :MOST_SCORES]
    return codes / codes.std()


class TrainingSet:
    """The cases as boosting reads them, in an order that their own order does not change."""

    def __init__(
        self, cases: CaseBase, names: list[str], grouping: Grouping, rng: np.random.Generator
    ) -> None:
        cases = training_sample(cases, MOST_ROWS, rng)
        table, outcomes = cases.situations, Outcomes.of(cases, grouping)
        seen, sources = outcomes.folds(rng), []
        for column in map(cases.schema.names.index, sorted(names)):
            sources.append(Source.found_in(table, column))
            if sources[-1].kind == "text":
                text = TextScores.learn([texts_of(table, column)], outcomes, seen, rng)
                sources[-1] = sources[-1]._replace(text=text)
        self.axes, self.membership = Axes(sources), Membership.of(cases, seen)
        self.axes.bind(table.attributes)
        cells = len(self.axes.owners) * np.clip(outcomes.classes - 1, 1, MOST_SCORES)
        self.cases = cases
        if len(cases) > (most := max(_FEWEST_SAMPLED, MOST_CELLS // cells)):
            self.cases = training_sample(cases, most, rng)
            outcomes, seen = Outcomes.of(self.cases, grouping), seen[:, cases.positions(self.cases)]
        needed = _BYTES_PER_VALUE * len(self.axes.owners) * len(self.cases)
        check_memory(needed, "Learning additive", "Exclude some attributes")
        self.outcomes, self.seen = outcomes, seen
        self._time = grouping.time
        self._place()
        self.labels: list[Any] = []
        self.unit, self.logarithmic = 1.0, False

    def _place(self) -> None:
        values = self.axes.values(self.cases.situations, self.seen)
        self.axes.fit_knots(values)
        self.places = self.axes.places(values)

    def _signs(self, monotone: Mapping[str, Any], scores: int) -> np.ndarray:
        signs = np.zeros((scores, len(self.places)), np.int64)
        for name, toward in monotone.items():
            if self.outcomes.numeric:
                check_choice(f"monotone[{name!r}]", toward, _DIRECTIONS)
                own = [_DIRECTIONS[toward]]
            elif not self.labels:
                raise InputError(f"monotone takes at most {MOST_SCORES} classes.")
            elif toward not in self.labels:
                error = unknown("class", toward, self.labels)
                raise InputError(f"monotone[{name!r}] is the class that it makes likelier. {error}")
            else:
                own = [1 if label == toward else -1 for label in self.labels[-scores:]]
            signs[:, self.axes.owners == self.axes.names.index(name)] = np.c_[own]
        return signs

    def _begun(self, goal: Goal, monotone: Mapping[str, Any]) -> tuple[Booster, Fit]:
        signs = self._signs(monotone, len(goal.start))
        booster = Booster(self.axes, self.places, goal, self.seen, signs)
        return booster, booster.curves()

    def _of_classes(self, monotone: Mapping[str, Any]) -> tuple[Booster, Fit]:
        classes = self.outcomes.values
        if self.outcomes.count > MOST_SCORES:
            codes = _class_codes(self.axes, self.places, classes)
            return self._begun(Nearness(codes[classes]), monotone)
        # The commonest first, so that the one score of two classes is for the rarer.
        classes = np.argsort(np.argsort(-np.bincount(classes), kind="stable"))[classes]
        firsts = np.unique(classes, return_index=True)[1]
        self.labels = [self.cases.label(code) for code in self.cases.outcomes[firsts]]
        return self._begun(LogOdds(classes), monotone)

    def _of_numbers(self, monotone: Mapping[str, Any]) -> tuple[Booster, Fit]:
        """Effects add or, if that leaves the lesser error, they multiply."""
        numbers, best = self.cases.outcomes[:, None], None
        for logarithmic in (False, True)[: 1 + (numbers.min() > 0)]:
            targets = np.log(numbers) if logarithmic else numbers
            centre = np.median(targets)
            unit = float(np.abs(winsorised(targets) - centre).mean()) or 1.0
            targets = targets.clip(centre - _FARTHEST * unit, centre + _FARTHEST * unit)
            found = self._begun(Nearness((targets - centre) / unit), monotone)
            held = (found[1].held.astype(np.float64) * unit + centre).clip(max=targets.max())
            error = np.abs(
                winsorised(np.exp(held) if logarithmic else held, numbers) - winsorised(numbers)
            )
            if best is None or error.mean() < best[0]:
                best, self.unit, self.logarithmic = (error.mean(), found), unit, logarithmic
        assert best is not None
        return best[1]

    def _labelled(self, goal: Goal, fit: Fit, steered: set[str | None]) -> list[Source]:
        """The sources, with levels for each number that acts as a label in the fit's residuals."""
        table, sources = self.cases.situations, list(self.axes.sources)
        residuals = goal.slopes(fit.held[:, None], fit.loss)[0][:, 0]
        for at, column in enumerate(self.axes.columns.tolist()):
            free = sources[at].kind == "number" and sources[at].name not in steered
            if free and acts_as_label(table.data[column], residuals):
                sources[at] = Source.found_in(table, column, as_label=True)
        return sources

    def _fitted(self, monotone: Mapping[str, Any], pairs: int) -> Fit:
        """Where numbers seem to be labels, it is fitted both ways. Pairs can change which wins."""
        booster, first = (self._of_numbers if self.outcomes.numeric else self._of_classes)(monotone)
        goal, plain = booster.goal, booster.finished(first, pairs)
        if self.seen.all():
            return plain
        sources = self._labelled(goal, first, {*monotone, self._time})
        if not any(source.is_label for source in sources):
            return plain
        self.axes = Axes(sources)
        self.axes.bind(self.cases.situations.attributes)
        self._place()
        wider, first = self._begun(goal, monotone)
        labelled = wider.finished(first, pairs)
        if goal.nats(plain.loss) - goal.nats(labelled.loss) > _GAIN_OF_LABELS:
            return labelled
        self.axes, self.places = booster.axes, booster.places
        return plain

    def learnt(self, monotone: Mapping[str, Any], pairs: int) -> dict[str, Any]:
        """The additive model as it is saved: each member's tables, in steps of one byte."""
        fit = self._fitted(monotone, pairs)
        masses = fit.basis.matrix(self.places).sum(axis=0, dtype=np.float64)
        by_axis = [table[:, 0] for table in fit.basis.tables(masses)[: len(self.places)]]
        tables, offsets = purified(fit, by_axis)
        steps = np.maximum.reduceat(np.abs(tables).max(axis=(0, 1)), fit.basis.starts) / 127
        tables /= np.repeat(np.where(steps > 0, steps, 1), fit.basis.lengths)
        classes = list(map(digest, self.labels)) or [0] * tables.shape[1]
        return {
            "axes": self.axes.get_state(),
            "pairs": fit.basis.pairs,
            "tables": tables.round().astype(np.int8),
            "steps": steps,
            "offsets": offsets,
            "masses": np.concatenate(by_axis).astype(np.float32),
            "unit": np.array([self.unit]),
            "logarithmic": self.logarithmic,
            "classes": np.array(classes[-tables.shape[1] :], np.int64),
            **self.membership._asdict(),
        }
