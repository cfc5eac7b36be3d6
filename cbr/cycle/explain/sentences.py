"""A solution in a few plain sentences."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from cbr.cases import Table
from cbr.cases.query.filters import Filter, Not
from cbr.cases.strict_json import as_text
from cbr.cycle.answering.answers import Answers
from cbr.cycle.answering.corrected import Corrected
from cbr.cycle.explain.attribution import UNEXPLAINED, Adjustment, recency_effect
from cbr.cycle.retrieve import Match, matches
from cbr.cycle.trust.scales import UNFAMILIAR
from cbr.formatting import clipped, listed, percent, rounded, similarity_text

if TYPE_CHECKING:
    from cbr.cycle.solution import Solution

PRECEDENTS = 3
_NAMED = 3  # attributes in one list
_LONGEST = 60
# Numbers agree if they lie within this many standard deviations.
_NEAR = 0.25
# Two levels are so many apart, and no numbers further.
_FAR = 2
# A contribution below this share of the greatest is not worth a mention.
_SLIGHT = 0.1


def _text(value: Any, digits: int = 6) -> str:
    if isinstance(value, float):
        return rounded(value, digits)
    return clipped(" ".join(as_text(value).split()), _LONGEST)


class Explainer:
    def __init__(self, solution: "Solution", answers: Answers, row: int, query: Table) -> None:
        self.solution, self.query, self.asked = solution, query, query.rows()[0]
        self.answers, self.row = answers, row
        self.index, self.kind = self.answers.near.index, self.answers.near.outcome_type
        self.name = self.index.cases.outcome_column.name
        self.target = self.answers.targets[self.row]
        self.answer = self.kind.answer(self.target)

    def sentences(self) -> Iterator[str]:
        yield from self._answer()
        yield from self._correction()
        yield from self._novelties()
        yield from self._missed()
        if not self.solution.has_evidence:
            yield "No case resembles the query, so this is only the usual outcome."
            return
        if self.solution.familiarity < UNFAMILIAR:
            yield "The query is unusual: no known case is close to it. Take the answer with care."
        yield from self._movers()
        yield from self._beyond_curves()
        yield from self._recency()
        named = self.solution._precedents[:PRECEDENTS]
        yield from self._precedents(named)
        if (rival := self._rival()) and rival.id not in (match.id for match in named):
            other = "a very different outcome" if self.kind.interpolates else "another outcome"
            yield f"The nearest case with {other} is {self._case(rival)}.{self._compared(rival)}"

    def _answer(self) -> Iterator[str]:
        solution, answer = self.solution, f"{self.name} = {_text(self.answer, 4)}"
        if self.kind.categorical:
            probability = solution.probabilities[self.kind.key(self.target)]
            answer += f", with a probability of {percent(probability, 0)}"
            if self.answers.winners[self.row] != self.answers.likeliest[self.row]:
                answer += ": not the likeliest outcome, but the one of least expected cost"
        elif not self.kind.interpolates:
            answer += f", with a confidence of {percent(solution.confidence, 0)}"
        if solution.outcome is None:
            yield f"There is no answer: the engine abstains. The cases point to {answer}."
        elif np.array_equal(solution.outcome, self.answer):
            yield f"The answer is {answer}."
        else:
            revised = f"{self.name} = {_text(solution.outcome, 4)}"
            yield f"The answer is {revised}, by a revise hook. The cases point to {answer}."

    def _correction(self) -> Iterator[str]:
        answers = self.answers
        if not isinstance(answers, Corrected) or (pull := answers.pulls.get(self.row)) is None:
            return
        slot = int(pull.shares.argmax())
        match = answers.matches(self.row, self.query)[slot]
        case = f"A person confirmed or corrected case {self._case(match)}"
        share = percent(pull.shares[slot], 0)
        if pull.decides:
            yield f"{case}, which is identical to the query, so it decides the answer."
        elif pull.copies is None:
            yield f"{case}, which is near the query, so it makes {share} of the answer."
        else:
            crowd = f"{pull.copies:,} other cases are identical to the query too"
            yield f"{case}, but {crowd}, so it makes only {share} of the answer."

    def _novelties(self) -> Iterator[str]:
        said = [
            f"{each.attribute} = {_text(each.value)} "
            + (
                "is in no known case"
                if each.low is None
                else f"is outside the known range of {_text(each.low)} to {_text(each.high)}"
            )
            for each in self.solution.novelties
        ]
        if rest := len(said[_NAMED:]):
            said[_NAMED:] = [f"{rest} more {'is' if rest == 1 else 'are'} new too"]
        if said:
            yield f"In the query, {listed(said, ', and ')}."

    def _missed(self) -> Iterator[str]:
        if said := self.solution._trust.missed(self.row):
            verb = "bears" if len(said) == 1 else "bear"
            if rest := len(said[_NAMED:]):
                said[_NAMED:] = [f"{rest} more"]
            yield f"The query lacks {listed(said)}, which {verb} on {self.name}."

    def _movers(self) -> Iterator[str]:
        moves, numeric = self.solution.contributions, self.kind.interpolates
        least = max(_SLIGHT * max(map(abs, moves.values()), default=0), 1e-12 if numeric else 0.005)

        def said(name: str) -> str:
            value, move = self.asked.get(name), moves[name]
            size = rounded(move, 3, signed=True) if numeric else f"{100 * move:+.0f} points"
            return f"{name} ({size})" if value is None else f"{name} = {_text(value)} ({size})"

        sides = [
            f"{verb} by {listed(map(said, names[:_NAMED]))}"
            for verb, sign in (("raised", 1), ("lowered", -1))
            if (names := [name for name, move in moves.items() if sign * move >= least])
        ]
        if sides:
            start = self.solution.baseline
            if numeric:
                usual = f"The average {self.name} of all cases is {rounded(start)}"
            else:
                usual = f"{percent(start, 0)} of all cases have {self.name} = {_text(self.answer)}"
            yield f"{usual}. That was {'; and '.join(sides)}."

    def _case(self, match: Match) -> str:
        outcome = f"{self.name} = {_text(match.case[self.name])}"
        return f"{_text(match.id)} ({outcome}, similarity {similarity_text(match.similarity, 2)})"

    def _beyond_curves(self) -> Iterator[str]:
        near = self.answers.near
        if near.expect is None or self.solution.corrections:
            return
        expected, scale = near.expected.query[self.row], near.expected.scale
        if scale is None:
            column = self.answers.winners[self.row]
            figures = expected[column], self.answers.probabilities[self.row, column]
            alone, final = (percent(each, 0) for each in figures)
        else:
            alone, final = (
                rounded(float(x), 4) for x in (scale.outcomes(expected[0]), self.target)
            )
        if near.wider is not None:
            yield "The answer rests on the learnt curves, and on the pruned cases too."
        elif alone != final:
            yield f"The learnt curves alone give {alone}, and the precedents move that to {final}."

    def _recency(self) -> Iterator[str]:
        if not self.solution.corrections and (found := recency_effect(self.answers, self.row)):
            text = rounded if self.kind.interpolates else partial(percent, places=0)
            ageless, final = map(text, found)
            yield f"Recent cases count more: if age played no part, {final} would be {ageless}."

    def _precedents(self, named: list[Match]) -> Iterator[str]:
        """The most similar first, whatever its outcome."""
        adjustments = {each.match.id: each for each in self.solution.adjustments}
        aged = getattr(self.answers.energy, "recency", ())
        first = "The precedent that counts most" if aged else "The closest precedent"
        for place, match in enumerate(named):
            which = "Another" if place else first
            sentence = f"{which} is case {self._case(match)}."
            if self.kind.interpolates and match.id in adjustments and not match.identical:
                yield f"{sentence} It {self._changes(adjustments[match.id])}."
            else:
                yield sentence + self._compared(match)

    def _changes(self, adjustment: Adjustment) -> str:
        moves = {x: move for x, move in adjustment.changes.items() if x != UNEXPLAINED}
        changes = sorted(moves.items(), key=lambda item: -abs(item[1]))
        said = [
            f"{rounded(change, signed=True)} for {self._difference(adjustment.match, name)}"
            for name, change in changes[:_NAMED]
        ]
        if rest := changes[_NAMED:]:
            said.append(f"{rounded(sum(change for _, change in rest), signed=True)} for the rest")
        if not said:
            return "needs no adjustment"
        return (
            f"is adjusted by {listed(said)}, to {rounded(adjustment.stored + sum(moves.values()))}"
        )

    def _rival(self) -> Match | None:
        index = self.index
        positions, keys, outcomes = self.answers.near.ranked(self.row)
        slots = np.flatnonzero(
            ~self.kind.agree(outcomes, self.target, self.kind.spread(index.cases))
        )
        if len(slots) and slots[0] < len(self.solution._made):
            return self.solution._made[slots[0]]
        if not len(slots) and index.cases.schema.has_classes:
            other = Filter(index.cases, {self.name: Not([self.answer])})
            other.conditions += getattr(index.search.filter, "conditions", [])
            others = index.among(other)
            (positions,), (keys,) = others.nearest(self.answers.near.queries[self.row :][:1], 1)
            slots = np.flatnonzero(keys > -np.inf)
        return next(iter(matches(index, self.query, positions[slots[:1]], keys[slots[:1]])), None)

    def _difference(self, match: Match, name: str) -> str:
        if name not in self.asked:  # a rule
            return name
        return f"{name} ({_text(match.case[name])}; query: {_text(self.asked[name])})"

    @property
    def _spreads(self) -> np.ndarray:
        """By attribute; 0 where values can only be equal or not."""
        if "spreads" not in self.index.cache:
            table = self.index.cases.situations
            sample = np.ma.masked_invalid(table.data[:, :: len(table) // 1000 + 1])
            ordered = np.array([not each.coded for each in table.attributes])
            ordered[self.solution._trust.state.model.reuse.label_columns] = False
            self.index.cache["spreads"] = sample.std(axis=1).filled(0) * ordered
        return self.index.cache["spreads"]

    def _compared(self, match: Match) -> str:
        """Agreement in the attributes that moved the answer most, and the costliest differences."""
        cases = self.index.cases
        if match.identical:
            (own,) = self.index.targets(cases.positions([match.id]))
            agrees = self.kind.agree(own, self.target, _NEAR * self.kind.spread(cases))
            return " It is identical to the query" + (
                "." if agrees else ", but turned out otherwise."
            )
        details, rank = match._details()
        gaps = np.abs(details.differences[:, rank])
        units = (gaps / np.maximum(self._spreads, gaps / _FAR + 5e-324)).tolist()
        apart = {name: x for name, x in zip(cases.schema.names, units, strict=True) if x == x}
        names, parts = details.key_parts
        costs = dict(zip(names, (-parts[:, rank]).tolist(), strict=True)) or apart
        words = {name: found for name, found in match.words.items() if found and apart.get(name)}
        order = [x for x in self.solution.contributions or apart if x in apart and x not in words]
        agreeing = [name for name in order if apart[name] <= _NEAR][:_NAMED]
        differing = sorted((x for x in order if apart[x] > _NEAR), key=lambda name: -costs[name])
        clauses = [
            f"reads {_text(match.case[name])!r}, sharing {listed(map(repr, found[:_NAMED]))}"
            for name, found in words.items()
        ]
        clauses += [f"agrees on {listed(agreeing)}"] if agreeing else []
        if differing:
            differences = [self._difference(match, name) for name in differing[: _NAMED - 1]]
            clauses.append(f"differs most in {listed(differences)}")
        return f" It {listed(clauses, ', and ')}." if clauses else ""
