"""The answer to one query, with its reasons."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from cbr.cases import Id, Table
from cbr.cases.strict_json import jsonable
from cbr.cycle.adaptation.curves import Curves
from cbr.cycle.answering.answers import Answers
from cbr.cycle.answering.corrected import Corrected, pull_on
from cbr.cycle.consult.questions import questions
from cbr.cycle.explain import attribution
from cbr.cycle.explain.evidence import Evidence, effects_of_cases
from cbr.cycle.explain.sentences import Explainer
from cbr.cycle.retrieve import Match, matches
from cbr.errors import InputError, check_count
from cbr.lazy import cached_property
from cbr.outcomes import OutcomeType

if TYPE_CHECKING:
    from cbr.cycle.trust.assessment import Trust
    from cbr.cycle.trust.novelty import Novelty

MOST_WEIGHED = 50


class Solution:
    """An outcome, which is None for an abstention, and what it rests on.

    The other parts are worked out when first read, from the base as it was at the query.
    """

    _PARTS = ("outcome", "energies", "probabilities", "confidence", "margin", "matches")
    _TRUST = ("has_evidence", "familiarity", "novelties", "questions")
    _REASONS = ("supporting", "opposing", "baseline", "contributions", "adjustments", "explanation")

    _made: Sequence[Match] = ()
    _own_effects: attribution.Effects | None = None

    def __init__(self, trust: "Trust", row: int, query: Table) -> None:
        self._trust = trust
        self._row = row
        self._query = query
        self._type = trust.answers.near.outcome_type
        self.outcome: Any = self._type.answer(trust.answers.targets[row])

    @classmethod
    def _begun(
        cls, parts: dict[str, Any], kind: OutcomeType, query: Table, rest: Callable[[], "Trust"]
    ) -> "Solution":
        """With some public parts, and the means to work out the others."""
        solution = object.__new__(cls)
        solution.__dict__.update(parts, _row=0, _query=query, _type=kind, _rest=rest)
        return solution

    @cached_property
    def _trust(self) -> "Trust":
        if "_rest" not in self.__dict__:
            raise InputError("A solution that was pickled or copied has left its engine behind.")
        return self.__dict__["_rest"]()

    @property
    def _answers(self) -> Answers:
        return self._trust.answers

    def __repr__(self) -> str:
        blind = "" if self.has_evidence else ", has_evidence=False"
        return f"Solution(outcome={self.outcome!r}, confidence={self.confidence:.3g}{blind})"

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: getattr(self, name)
            for name in (*self._PARTS, *self._TRUST, *self._REASONS, "weights", "corrections")
        }

    def to_dict(
        self, *, matches: int | None = 5, explain: bool = False, level: float | None = None
    ) -> dict[str, Any]:
        """The solution as strict JSON.

        Args:
            matches: the most cases in each list, or None for all.
            explain: add `energies`, `baseline`, `contributions`, `explanation`, `supporting`,
                `opposing` and `adjustments`, which cost more.
            level: add the `interval` of a number, or else the `outcome_set`, at this level.

        Returns:
            A new dictionary for `json.dumps`, with `outcome`, `confidence`, `probabilities`,
            `has_evidence`, `familiarity`, `novelties` and `matches`. Outcomes become text where
            they are keys, and an infinite energy or bound is None.

        Raises:
            InputError: if `matches` is not a count, or the level is not between 0 and 1.
        """
        count = None if matches is None else check_count("matches", matches, least=0)
        names: tuple[str, ...] = (
            "outcome",
            "confidence",
            "probabilities",
            "has_evidence",
            "familiarity",
        )
        names += ("energies", "baseline", "contributions", "explanation") * explain
        found = {name: jsonable(getattr(self, name)) for name in names}
        found["novelties"] = [novelty.to_dict() for novelty in self.novelties]
        if level is not None:
            name = "interval" if self._answers.near.outcome_type.interpolates else "outcome_set"
            found[name] = jsonable(getattr(self, name)(level))
        found["matches"] = [match.to_dict() for match in self._best(count)]
        for side in ("supporting", "opposing", "adjustments") * explain:
            found[side] = [evidence.to_dict() for evidence in getattr(self, side)[:count]]
        return found

    def interval(self, level: float = 0.9) -> tuple[float, float]:
        """The range that holds the true number for that share of queries: see `Engine.intervals`.

        Args:
            level: the share, between 0 and 1.

        Returns:
            The low and the high end; infinite if too few cases support the level.

        Raises:
            InputError: if the outcome is no number, or the level is bad.
        """
        low, high = self._trust.ranges(level, numeric=True)[self._row]
        return low, high

    def outcome_set(self, level: float = 0.9) -> set[Any]:
        """The classes that hold the true one for that share of queries: see `Engine.outcome_sets`.

        Args:
            level: the share, between 0 and 1.

        Returns:
            At least the answer and the likeliest class; all if too few cases support the level.

        Raises:
            InputError: if the outcome is a number, or the level is bad.
        """
        found = set(self._trust.ranges(level, numeric=False)[self._row])
        revised = self.outcome is not None and isinstance(self.outcome, Hashable)
        return found | {self.outcome} if revised else found

    @cached_property
    def familiarity(self) -> float:
        """From 0 to 1, how like the known cases the query is: see `Engine.familiarity`."""
        return float(self._trust.familiarity[self._row])

    @cached_property
    def novelties(self) -> list["Novelty"]:
        """The query's values that lie outside the known range, or are levels that no case has.

        Pruned cases count as known. It is empty if they were erased, since they may have had any.
        """
        return self._trust.novelties(self._row)

    @cached_property
    def questions(self) -> Mapping[str, float]:
        """The attributes that the query leaves out, each with how much it is expected to settle the
        answer, the greatest first. See `Engine.questions`.
        """
        trust = self._trust
        near = self._answers.near
        point = near.queries[self._row : self._row + 1]
        return questions(trust.state, near.index, self._query, point, trust.queries.absent)

    def _by_candidate(self, numbers: np.ndarray) -> dict[Any, float]:
        near = self._answers.near
        listed = self._type.listed(near.present[self._row])
        candidates = near.candidates[self._row % len(near.candidates)][listed].tolist()
        return dict(zip(map(self._type.key, candidates), numbers[listed].tolist(), strict=True))

    @cached_property
    def energies(self) -> Mapping[Any, float]:
        """By candidate outcome; inf for a class of which no case was retrieved."""
        return self._by_candidate(self._answers.energies[self._row])

    @cached_property
    def probabilities(self) -> Mapping[Any, float]:
        """By candidate outcome. They add up to 1, and are calibrated on cases left out."""
        return self._by_candidate(self._answers.probabilities[self._row])

    @cached_property
    def confidence(self) -> float:
        """The probability of the answer. For a number, the similarity of the best case."""
        answers = self._answers
        if self._decided and not self._type.categorical:
            return 1.0
        return self._type.confidence(
            lambda: float(answers.probabilities[self._row, answers.winners[self._row]]),
            lambda: float(answers.near.index.measure.similarity_of(self._ranked[1][:1])[0]),
        )

    @cached_property
    def has_evidence(self) -> bool:
        """False if the query resembles no case. The probabilities are then the class shares, and a
        number is the median.
        """
        return self._row not in self._answers.near.blind

    @property
    def _decided(self) -> bool:
        pull = pull_on(self._answers, self._row)
        return pull is not None and pull.decides

    @cached_property
    def corrections(self) -> Mapping[Id, float]:
        """By id, the confirmed or revised cases that had a say of their own, and their shares of
        the answer. A pruned one is not among the `matches`.
        """
        answers = self._answers
        if not isinstance(answers, Corrected) or (pull := answers.pulls.get(self._row)) is None:
            return {}
        ids = answers.index.cases.id_list.take(pull.positions.tolist())
        return dict(zip(ids, pull.shares.tolist(), strict=True))

    @cached_property
    def margin(self) -> float:
        """The greatest probability less the next."""
        first, second, *_ = [*sorted(self.probabilities.values(), reverse=True), 0.0]
        return first - second

    @cached_property
    def _ranked(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self._answers.near.ranked(self._row)

    def _best(self, count: int | None) -> list[Match]:
        """The matches that were made for more cases serve again, with what was read of them."""
        if "matches" in self.__dict__:
            return self.matches[:count]
        positions, keys, _ = (each[:count] for each in self._ranked)
        if len(self._made) < len(positions):
            self._made = matches(self._answers.near.index, self._query, positions, keys)
        return list(self._made[:count])

    @cached_property
    def matches(self) -> list[Match]:
        """The cases that the energy was taken over, best first."""
        return self._best(None)

    @cached_property
    def weights(self) -> list[float]:
        """For each match: 1, or its part of the places that a tie at the k-th place shares."""
        return self._answers.near.ranked_masses(self._row).tolist()

    @cached_property
    def supporting(self) -> list[Evidence]:
        """Of the 50 best cases, those that agree with the answer and do it no harm, best first.

        A number agrees if it is among the half that lie nearest to the answer.
        """
        return self._side(1)

    @cached_property
    def opposing(self) -> list[Evidence]:
        """Those that disagree and do not help it, the most harmful first.

        Under CoAT a far case of another outcome helps the answer. It is on neither side.
        """
        return self._side(-1)

    @cached_property
    def baseline(self) -> float:
        """What all the cases say, taken alike: their mean, or the share of the answered class."""
        return attribution.baseline(self._answers, self._row)

    @cached_property
    def contributions(self) -> Mapping[str, float]:
        """By attribute, the greatest first: how far each moved the answer from the `baseline`.

        They add up to the difference: in the outcome's units, or in the probability of the class.
        The entry "a correction" is what the `corrections` added.
        It is empty under a measure whose score does not split by attribute, or with no evidence.
        """
        if not self.has_evidence:
            return {}
        answers = self._answers
        if not isinstance(answers, Corrected) or self._row not in answers.pulls:
            return self._moves(answers)
        moves = self._moves(answers.before())
        reached = answers.targets[self._row]
        if not self._type.interpolates:
            reached = answers.probabilities[self._row, answers.winners[self._row]]
        if moves:
            moves["a correction"] = float(reached - self.baseline - sum(moves.values()))
        return dict(sorted(moves.items(), key=lambda item: -abs(item[1])))

    def _moves(self, answers: Answers) -> dict[str, float]:
        if curves := self._trust.state.model.reuse.curves:
            effects = self._effects(answers, curves)
            return attribution.curve_contributions(
                answers, self._row, effects, curves, self.baseline
            )
        return attribution.contributions(answers, self._row, self._query, self._adapted)

    def _effects(self, answers: Answers, curves: Curves) -> attribution.Effects:
        """The query's. `answers` are those before any correction, and so always the same."""
        if self._own_effects is None:
            self._own_effects = attribution.effects_of(answers, self._row, curves, self._query)
        return self._own_effects

    @cached_property
    def _adapted(self) -> list[attribution.Adjustment]:
        """The adjustments, before any correction."""
        reuse, answers = self._trust.state.model.reuse, self._answers
        if reuse.adaptation is None or not self.has_evidence:
            return []
        if isinstance(answers, Corrected):
            answers = answers.before()
        if reuse.curves is not None:
            effects = self._effects(answers, reuse.curves)
            return attribution.grid(
                answers, self._row, self._query, effects, reuse.curves, self._precedents
            )
        return attribution.adjustments(answers, self._row, self._query, reuse.adaptation)

    @cached_property
    def adjustments(self) -> list[attribution.Adjustment]:
        """Under adaptation, how each match's outcome was moved, and its share of the answer.

        Under "additive" it has the five best matches, with copies and each `group` shown once.
        """
        adaptation, answers = self._trust.state.model.reuse.adaptation, self._answers
        if adaptation and isinstance(answers, Corrected):
            return answers.adjustments(self._adapted, self._row, self._query, adaptation)
        return self._adapted

    @cached_property
    def _precedents(self) -> list[Match]:
        """The few best matches that a person is shown."""
        group = self._trust.state.model.recipe.group
        order = attribution.foremost(self._answers, self._row)[:MOST_WEIGHED]
        cases, positions = self._answers.near.index.cases, self._ranked[0][order]
        slots = order[attribution.distinct(cases, positions, group)[: attribution.GRID]].tolist()
        best = self._best(max(MOST_WEIGHED, max(slots) + 1))
        return [best[slot] for slot in slots]

    @cached_property
    def explanation(self) -> str:
        """Plain sentences, a few to a line: the answer, what moved it, the precedents and where
        they agree and differ, and the nearest case with another outcome.
        """
        return "\n".join(Explainer(self, self._answers, self._row, self._query).sentences())

    def _side(self, sign: int) -> list[Evidence]:
        best, effects, agreeing = self._evidence
        slots = np.flatnonzero((agreeing == (sign > 0)) & (sign * effects >= 0))
        slots = slots[np.argsort(-sign * effects[slots], kind="stable")]
        return list(map(Evidence, map(best.__getitem__, slots.tolist()), effects[slots].tolist()))

    @cached_property
    def _evidence(self) -> tuple[list[Match], np.ndarray, np.ndarray]:
        """The best matches, the effect of each, and whether it agrees with the answer."""
        answers, row = self._answers, self._row
        agreeing = self._type.siding(self._ranked[2][:MOST_WEIGHED], answers.targets[row])
        best = self._best(MOST_WEIGHED)
        if not self.has_evidence:
            return best, np.zeros(len(best)), agreeing
        return best, effects_of_cases(answers, row, len(best)), agreeing
