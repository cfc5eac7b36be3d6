"""Each case's effect on each reference: how much its loss would rise without that case."""

from collections.abc import Iterator
from typing import NamedTuple

import attrs
import numpy as np

from cbr import resources
from cbr.cycle.answering.answers import Answers, boltzmann
from cbr.cycle.model import Model
from cbr.cycle.reuse import Hidden
from cbr.energy.custom import strategy_of
from cbr.energy.neighbourhoods import Neighbourhoods
from cbr.energy.removal import reweighted, still_present, sums_without_each
from cbr.energy.strategy import WithoutEach
from cbr.energy.ties import Ranking
from cbr.maintenance.selection.scoring import hinge
from cbr.progress import track
from cbr.search.base import LeftOut
from cbr.similarity.index import CaseIndex
from cbr.validation.references import References

_BLOCK = 2**19  # numbers in the largest array of one block of references


class Effects(NamedTuple):
    """effects[i] is how much lower the loss of references[i] is with cases[i] than without.

    `references` holds rows of the `References`, and `cases` positions in the base.
    """

    references: np.ndarray
    cases: np.ndarray
    effects: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray, positions: np.ndarray, effects: np.ndarray) -> "Effects":
        """From (references, width) arrays. Effects of 0 are left out."""
        at = np.nonzero(effects)
        return cls(rows[at[0]], np.broadcast_to(positions, effects.shape)[at], effects[at])


@attrs.frozen
class Loss:
    """The hinge on the energies for classes, and else the error of the answer."""

    model: Model
    margin: float

    def __call__(self, near: Neighbourhoods, truth: np.ndarray) -> np.ndarray:
        answers = Answers(self.model.reuse.energy, near, self.model.calibration)
        if near.outcome_type.categorical:
            return hinge(answers.raw, truth, self.margin)
        return near.outcome_type.errors(answers.targets, truth)

    def without_each(
        self, near: Neighbourhoods, truth: np.ndarray, amounts: np.ndarray
    ) -> np.ndarray:
        """(queries, width): with each of the `amounts` taken from its case in turn."""
        answers = Answers(self.model.reuse.energy, near, self.model.calibration)
        energy, outcomes, bandwidth = answers.energy, near.outcome_type, answers.bandwidth
        if outcomes.categorical:
            return hinge(energy.without_each(near, amounts, bandwidth), truth[:, None], self.margin)
        averages = outcomes.interpolates and not getattr(energy, "argmin", False)
        weights = energy.weights(near, bandwidth) if averages else None
        # A turn that leaves nothing has no answer, and is never read.
        with np.errstate(invalid="ignore"):
            if (estimates := energy.estimates_without_each(near, amounts, bandwidth)) is not None:
                targets = estimates
            elif weights is not None:
                terms = np.stack([weights, weights * near.outcomes], axis=2)
                sums = sums_without_each(near, terms, amounts)
                targets = sums[:, :, 1] / sums[:, :, 0]
            else:
                energies = energy.without_each(near, amounts, bandwidth)
                np.copyto(energies, np.inf, where=~still_present(near, amounts))
                targets = self._answers(near, energies, averages)
        return outcomes.errors(targets.ravel(), truth.repeat(amounts.shape[1])).reshape(
            amounts.shape
        )

    def _answers(self, near: Neighbourhoods, energies: np.ndarray, averages: bool) -> np.ndarray:
        candidates = np.broadcast_to(near.candidates, near.present.shape)
        if averages:
            scale = self.model.reuse.energy.scale(near.size - 1)
            shares = boltzmann(energies, self.model.calibration().temperature * scale)
            return np.einsum("qwm,qm->qw", shares, candidates)
        # Of equal energies, the candidate of the most similar case wins.
        ranks = (near.outcomes[:, :, None] == candidates[:, None]).argmax(axis=1)[:, None]
        least = energies == energies.min(axis=2, keepdims=True)
        return np.take_along_axis(candidates, np.where(least, ranks, np.inf).argmin(axis=2), 1)

    def solved(self, index: CaseIndex, references: References) -> np.ndarray:
        """Of each reference, or NaN if it sees no case."""
        out = np.full(len(references.own), np.nan)
        for rows, group, left_out in references.groups():

            def work(near: Neighbourhoods, part: slice, group: References = group) -> np.ndarray:
                near.ids = group.ids[part]
                return self(near, group.truth[part])

            blocks = self.model.reuse.in_blocks(work, index, group.queries, group.points, left_out)
            out[rows] = np.concatenate(blocks)
        return out

    def rises(
        self, index: CaseIndex, references: References, case: int, losses: np.ndarray
    ) -> np.ndarray:
        """The definition itself: solve again without the case."""
        others = np.delete(np.arange(len(index)), case)
        fewer = index.take(others, same_classes=True)
        rises = self.solved(fewer, references.against(others, len(index))) - losses
        return np.where(references.own == case, 0.0, np.nan_to_num(rises))


class _Block:
    """References that leave out cases in the same way, with their best k + 1 cases.

    Without one of its k cases, a reference retrieves the next best in its place. So its loss is
    that of the k + 1 without that case. A case of the tie at the last place is another matter: the
    others of the tie then share one place fewer.
    """

    def __init__(self, loss: Loss, index: CaseIndex, group: References, left_out: Hidden) -> None:
        self.loss, self.index, self.group, self.left_out = loss, index, group, left_out
        reuse = loss.model.reuse
        self.k = reuse.size(len(index))
        if reuse.takes_whole(index, left_out) and reuse.energy.compiled:
            self.near = reuse.neighbourhoods(index, group.queries, group.points, left_out)
        else:
            ranking = Ranking(index, group.points, self.k + 1, left_out)
            self.near = attrs.evolve(reuse, k=self.k + 1).ranked(ranking, group.queries)
        self.near.ids = group.ids
        if reuse.energy.uses_pairs:
            _ = self.near.pairs

    def effects(self, rows: np.ndarray) -> list[Effects]:
        near, masses, truth = self.near, self.near.weighted(), self.group.truth
        tied = self._tied()
        alone = (masses > 0) & (masses.sum(axis=1, keepdims=True) < 1.5) & ~tied
        amounts = 1.0 * ((masses > 0) & ~tied & ~alone)
        without = self.loss.without_each(near, truth, amounts)
        losses = self._losses(without)
        rises = np.where(amounts > 0, without - losses[:, None], 0.0)
        for row, slot in zip(*np.nonzero(alone), strict=True):
            # Cases that counted for nothing may then come in.
            one, case = self.group.take(np.array([row])), near.positions[row, slot]
            rises[row, slot] = self.loss.rises(self.index, one, case, losses[row])[0]
        found = [Effects.of(rows, near.positions, rises)]
        sharing = np.flatnonzero((masses * tied).sum(axis=1) > 1.5)
        return found + list(self._of_ties(rows, sharing, tied[sharing], losses[sharing]))

    def _last_keys(self) -> np.ndarray:
        return self.near.keys.min(axis=1, where=self.near.weighted() > 0, initial=np.inf)

    def _tied(self) -> np.ndarray:
        """The slots of a tie that has more cases than places."""
        near = self.near
        if near.masses is None or near.ranking is None or near.size >= near.ranking.keys.shape[1]:
            return np.zeros(near.keys.shape, bool)
        last = self._last_keys()[:, None]
        return (near.keys == last) & (near.masses > 0) & (near.ranking.keys[:, [near.size]] == last)

    def _losses(self, without: np.ndarray) -> np.ndarray:
        """With the best k."""
        near, k = self.near, self.k
        if near.size <= k:
            return self.loss(near, self.group.truth)
        reuse = self.loss.model.reuse
        if near.masses is None and (near.keys[:, k - 1] > near.keys[:, k]).all():
            return without[:, k]
        narrow = reuse.narrowed(near, self.group.queries)
        if reuse.adaptation is not None and reuse.curves is None:
            narrow.outcomes = near.outcomes[:, : narrow.keys.shape[1]]
        return self.loss(narrow, self.group.truth)

    def _of_ties(
        self, rows: np.ndarray, sharing: np.ndarray, tied: np.ndarray, losses: np.ndarray
    ) -> Iterator[Effects]:
        if not len(sharing):
            return
        near, last = self.near, self._last_keys()[sharing]
        assert near.ranking is not None
        members = self._members(sharing, last)
        masses, counts = near.weighted()[sharing], np.array([[len(each)] for each in members])
        places = (masses * tied).sum(axis=1, keepdims=True)
        share = (places - 1) / (counts - 1)
        masses = np.where(tied, masses * counts / places * share, masses)
        fewer = reweighted(near, sharing, masses)
        amounts = np.minimum(share, masses) * tied
        rises = self.loss.without_each(fewer, self.group.truth[sharing], amounts) - losses[:, None]
        listed = tied.sum(axis=1, keepdims=True) == counts
        yield Effects.of(rows[sharing], fewer.positions, np.where(tied & listed, rises, 0.0))
        for at in np.flatnonzero(~listed).tolist():
            # A few stand for the tie, so a case does what those of its outcome do on average.
            knots, which = np.unique(
                self.index.targets(fewer.positions[at, tied[at]]), return_inverse=True
            )
            means = np.bincount(which, rises[at, tied[at]]) / np.bincount(which)
            each = np.interp(self.index.targets(members[at]), knots, means)
            yield Effects.of(rows[sharing[[at]]], members[at], each[None])

    def _members(self, rows: np.ndarray, keys: np.ndarray) -> list[np.ndarray]:
        """All the cases that have each key. Only a tie that outruns the ranking is searched."""
        ranking = self.near.ranking
        assert ranking is not None
        equal = ranking.keys[rows] == keys[:, None]
        found = list(map(np.compress, equal, ranking.positions[rows]))
        longer = np.flatnonzero(equal[:, -1])
        left_out = LeftOut.of(self.left_out)[rows[longer]]
        queries, depth = ranking.queries.take(rows[longer]), ranking.keys.shape[1]
        searched = self.index.search.tied(queries, keys[longer], left_out, depth)
        for at, members in zip(longer.tolist(), searched if len(longer) else (), strict=True):
            found[at] = members
        return found


def _by_blocks(
    loss: Loss, index: CaseIndex, rows: np.ndarray, group: References, left_out: Hidden
) -> Iterator[Effects]:
    reuse = loss.model.reuse
    width = reuse.size(len(index)) + 2
    wide = reuse.energy.uses_pairs or not reuse.energy.compiled or width < 64
    step = min(256, _BLOCK // (width * max(index.outcome_type.group_count, width if wide else 2)))

    def work(block: slice) -> list[Effects]:
        hidden = None if left_out is None else left_out[block]
        some = group.take(np.arange(block.start, block.stop))
        return _Block(loss, index, some, hidden).effects(rows[block])

    blocks = resources.spans(len(rows), step)
    for turn in track(resources.spans(len(blocks), 8 * resources.threads()), "Weighing cases"):
        done = resources.run_all(work, blocks[turn], threaded=reuse.is_compiled(index))
        yield Effects(*map(np.concatenate, zip(*(x for each in done for x in each), strict=True)))


def _at_once(
    loss: Loss, without_each: WithoutEach, index: CaseIndex, rows: np.ndarray, group: References
) -> Iterator[Effects]:
    size = len(index)
    step = max(64, 2**21 // (size * index.outcome_type.group_count))
    for block in track(resources.spans(len(rows), step), "Weighing cases"):
        some = group.take(np.arange(block.start, block.stop))
        energies, without = without_each(index, some)
        truth = some.truth[:, None]
        rises = hinge(without, truth, loss.margin) - hinge(energies, truth, loss.margin)
        yield Effects.of(rows[block], np.arange(size), rises)


def _by_solving(
    loss: Loss, index: CaseIndex, rows: np.ndarray, group: References
) -> Iterator[Effects]:
    losses = loss.solved(index, group)
    for case in track(range(len(index)), "Weighing cases"):
        yield Effects.of(rows, np.array(case), loss.rises(index, group, case, losses)[:, None])


def effects(loss: Loss, index: CaseIndex, references: References) -> Iterator[Effects]:
    """In blocks, each by the fastest route that the energy offers."""
    reuse = loss.model.reuse
    strategy = strategy_of(reuse.energy, index.outcome_type, reuse.outcome_similarity)
    if index.outcome_type.interpolates or reuse.energy.uses_bandwidth:
        loss.model.calibration()  # once, and not in each thread
    for rows, group, left_out in references.groups():
        # CoAT takes a whole base in another way than retrieved cases, and counts every case.
        if not (reuse.energy.uses_pairs and reuse.takes_whole(index, left_out)):
            yield from _by_blocks(loss, index, rows, group, left_out)
        elif without_each := strategy.whole_base_removal():
            alone = group._replace(own=left_out) if isinstance(left_out, np.ndarray) else group
            yield from _at_once(loss, without_each, index, rows, alone)
        else:
            yield from _by_solving(loss, index, rows, group)
