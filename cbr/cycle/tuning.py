"""Fitting k, the bandwidth and the temperature on reference cases, each left out in turn."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

import attrs
import numpy as np

from cbr.cycle.answering.answers import Answers, Calibration, boltzmann
from cbr.cycle.reuse import Hidden, Reuse
from cbr.cycle.trust import fading
from cbr.energy.base import Energy
from cbr.energy.neighbourhoods import Neighbourhoods, WholeBase
from cbr.kernels.rounding import FARTHEST, round_keys
from cbr.search.base import LeftOut
from cbr.similarity.index import CaseIndex
from cbr.validation.folds import deal
from cbr.validation.references import References
from cbr.validation.sampling import sample_cases

T = TypeVar("T")

KS = (1, 3, 5, 9, 15, 25, 50)
# Stands for an "auto" k until it is chosen, and where too few cases can choose it.
USUAL_K = 25
MOST_REFERENCES = 1000
# k="auto" tries the whole base up to this size, and no larger one is calibrated whole.
MOST_WHOLE = 2000
_MOST_PAIRS = 2 * 10**8
_FOLDS = 5
_MOST_HELD = 4 * 10**6
_BANDWIDTHS = 2.0 ** np.arange(-4, 3.1, 0.5)
_TEMPERATURES = 2.0 ** np.arange(-7, 4.1, 0.5)


class Tuned(NamedTuple):
    """`loss` ranks settings. `errors` has those of the references that see any case."""

    k: int | None
    calibration: Calibration
    loss: float
    errors: np.ndarray


class _Trial:
    """The references' neighbourhoods at one k, in blocks."""

    def __init__(self, energy: Energy, blocks: list[tuple[np.ndarray, Neighbourhoods]]) -> None:
        self.energy = energy
        self.rows = np.concatenate([rows for rows, _ in blocks])
        self.blocks = [near for _, near in blocks]
        self._raw: dict[float, list[np.ndarray]] = {}

    def answers(self, calibration: Calibration) -> list[Answers]:
        """Energies depend on the bandwidth alone, so they are worked out once for it."""
        found = [Answers(self.energy, near, lambda: calibration) for near in self.blocks]
        if calibration.bandwidth not in self._raw:
            self._raw[calibration.bandwidth] = [answers.raw for answers in found]
        for answers, raw in zip(found, self._raw[calibration.bandwidth], strict=True):
            answers.raw = raw
        return found

    def energies(self, answers: list[Answers]) -> np.ndarray:
        """Per unit of the energy's scale, padded with inf to one width."""
        scaled = [each.energies / self.energy.scale(each.near.size) for each in answers]
        return _stacked(scaled, np.inf)

    def bandwidths(self) -> Sequence[float]:
        if not self.energy.uses_bandwidth:
            return [Calibration().bandwidth]
        if self.energy.bandwidth:
            return [self.energy.bandwidth]
        drops = []
        for near in self.blocks:
            rank = min(10, near.size)
            keys = near.keys if near.ranking is None else near.ranking.keys
            best = -np.partition(-keys, rank - 1, axis=1)[:, :rank].clip(max=-FARTHEST)
            drops.append(np.ptp(best, axis=1))
        return (_typical(np.concatenate(drops), Calibration().bandwidth) * _BANDWIDTHS).tolist()

    def temperatures(self, energies: np.ndarray) -> Sequence[float]:
        if self.energy.temperature:
            return [self.energy.temperature]
        gaps = energies - energies.min(axis=1, keepdims=True)
        return (_typical(gaps, Calibration().temperature) * _TEMPERATURES).tolist()


def _typical(sizes: np.ndarray, otherwise: float) -> float:
    usable = sizes[(sizes > 1e-280) & (sizes < 1e280)]
    return float(np.median(usable)) if len(usable) else otherwise


def _stacked(blocks: list[np.ndarray], padding: float) -> np.ndarray:
    width = max(block.shape[1] for block in blocks)
    widths = [((0, 0), (0, width - block.shape[1])) for block in blocks]
    if not any(pad[1][1] for pad in widths):
        return np.vstack(blocks)
    return np.vstack([np.pad(b, w, constant_values=padding) for b, w in zip(blocks, widths)])  # noqa: B905


def _untuned(energy: Energy) -> Calibration:
    given = {"bandwidth": energy.bandwidth, "temperature": energy.temperature or bool(energy.ks)}
    fields: dict[str, Any] = {name: float(value) for name, value in given.items() if value}
    return Calibration(**fields)


def _calibrated(trial: _Trial, truth: np.ndarray, selected: bool) -> Calibration:
    """The bandwidth, and then the temperature and the smoothing, of least misfit."""
    truths = np.split(truth, np.cumsum([len(near) for near in trial.blocks])[:-1])
    if own := trial.energy.tuned(trial.blocks, truths, selected=selected):
        # One reference in so many might have gone otherwise.
        doubt = 1 / (len(truth) + 2)
        return Calibration(**own, temperature=trial.energy.temperature or 1.0, smoothing=doubt)
    outcome_type = trial.blocks[0].outcome_type
    # No setting changes the answer of a reference that has no evidence.
    telling = np.concatenate([~np.isin(range(len(x)), list(x.blind)) for x in trial.blocks])
    if not telling.any():
        return _untuned(trial.energy)
    truth = truth[telling]

    def by_bandwidth(bandwidth: float) -> float:
        tallies = []
        for near in trial.blocks:
            weights = trial.energy.weights(near, bandwidth)
            assert weights is not None
            tallies.append(np.broadcast_arrays(*outcome_type.tally(weights, near.outcomes)))
        shares, targets = (_stacked(list(side), 0)[telling] for side in zip(*tallies, strict=True))
        return outcome_type.misfit(shares, targets, truth)[0]

    options = trial.bandwidths()
    bandwidth = _least(options, by_bandwidth) if len(options) > 1 else options[0]
    energies = trial.energies(trial.answers(Calibration(bandwidth)))[telling]
    offered = [np.broadcast_to(near.candidates, near.present.shape) for near in trial.blocks]
    candidates = _stacked(offered, 0)[telling]

    def by_temperature(temperature: float) -> tuple[float, float | None]:
        return outcome_type.misfit(boltzmann(energies, temperature), candidates, truth)

    temperature = _least(trial.temperatures(energies), lambda t: by_temperature(t)[0])
    _, smoothing = by_temperature(temperature)
    return Calibration(bandwidth, temperature, smoothing or Calibration().smoothing)


def _losses(answers: Answers, truth: np.ndarray) -> np.ndarray:
    """(2, references): the errors, and the losses that settings are compared by."""
    outcome_type = answers.near.outcome_type
    errors, stakes = outcome_type.errors(answers.targets, truth), answers.near.stakes
    if stakes is not None and stakes.costs is not None:
        return np.array([errors, stakes.losses(answers.winners, answers.probabilities, truth)])
    return np.array([errors, outcome_type.losses(errors, lambda: answers.probabilities, truth)])


def held_out(
    reuse: Reuse, calibration: Calibration, index: CaseIndex, references: References
) -> np.ndarray:
    """(2, references): the errors and the losses on references that are not in the base."""

    def work(near: Neighbourhoods, rows: slice) -> np.ndarray:
        return _losses(Answers(reuse.energy, near, lambda: calibration), references.truth[rows])

    return np.hstack(reuse.in_blocks(work, index, references.queries, references.points))


def _least(options: Sequence[float], loss: Callable[[float], float]) -> float:
    """The option of least loss, for a loss with one valley: every third, then around the best."""
    known = {place: loss(options[place]) for place in range(0, len(options), 3)}
    centre = min(known, key=lambda place: (known[place], -place))
    for place in range(max(0, centre - 2), min(len(options), centre + 3)):
        if place != centre:
            known[place] = loss(options[place])
    return options[min(known, key=lambda place: (known[place], -place))]


def _in_folds(
    index: CaseIndex, rows: np.ndarray, references: References, left_out: LeftOut
) -> Iterator[tuple[np.ndarray, References, CaseIndex, None]]:
    """The references a fold at a time, each fold with the cases that all of it may see."""
    if len(left_out.now):
        cuts = np.quantile(left_out.now, np.arange(1, _FOLDS) / _FOLDS)
        folds = cuts.searchsorted(left_out.now)
    else:
        groups = np.unique(left_out.own, return_inverse=True)[1]
        folds = deal(references.priorities(0), np.zeros(len(groups)), groups, _FOLDS)
    for fold in np.unique(folds):
        part = np.flatnonzero(folds == fold)
        seen = np.flatnonzero(~left_out[part].hides(np.arange(len(index))).any(axis=0))
        if len(seen):
            yield rows[part], references.take(part), index.take(seen, same_classes=True), None


def each_block(
    reuse: Reuse, index: CaseIndex, references: References, work: Callable[[Neighbourhoods], T]
) -> list[tuple[np.ndarray, T]]:
    """For each block of references, their rows and what `work` makes of their neighbourhoods."""
    parts: list[tuple[np.ndarray, References, CaseIndex, Hidden]] = []
    for rows, group, left_out in references.groups():
        shared = reuse.energy.uses_pairs and reuse.takes_whole(index) and len(index) > KS[-1]
        if shared and isinstance(left_out, LeftOut):
            # CoAT shares its work on a whole base among queries, so they must all see the same.
            parts += _in_folds(index, rows, group, left_out)
        else:
            parts.append((rows, group, index, left_out))

    def one(rows: np.ndarray, near: Neighbourhoods, block: slice) -> tuple[np.ndarray, T]:
        near.ids = references.ids[rows[block]]
        return rows[block], work(near)

    return [
        found
        for rows, group, base, left_out in parts
        for found in reuse.in_blocks(
            partial(one, rows), base, group.queries, group.points, left_out
        )
    ]


def _blocks(
    reuse: Reuse, index: CaseIndex, references: References
) -> list[tuple[np.ndarray, Neighbourhoods]]:
    def ready(near: Neighbourhoods) -> Neighbourhoods:
        if reuse.energy.uses_pairs and not isinstance(near, WholeBase):
            _ = near.pairs
        return near

    return each_block(reuse, index, references, ready)


def tune(
    reuse: Reuse,
    index: CaseIndex,
    references: References,
    ks: Sequence[int | None],
    *,
    selected: bool = False,
) -> list[Tuned]:
    """The best calibration for each k, and how it does. The base needs two cases or more."""
    sizes = [k for k in ks if k is not None]
    widest = _blocks(attrs.evolve(reuse, k=max(sizes)), index, references) if sizes else []
    results = []
    for k in ks:
        if k is None:
            blocks = _blocks(attrs.evolve(reuse, k=k), index, references)
        elif k == max(sizes):
            blocks = widest
        else:
            fewer = attrs.evolve(reuse, k=k).narrowed
            blocks = [(rows, fewer(near, references.queries.take(rows))) for rows, near in widest]
        if not blocks:
            results.append(Tuned(k, _untuned(reuse.energy), 0.0, np.zeros(0)))
            continue
        trial = _Trial(reuse.energy, blocks)
        calibration = _calibrated(trial, references.truth[trial.rows], selected)
        errors, losses = np.hstack(
            [
                _losses(answers, references.truth[rows])
                for (rows, _), answers in zip(blocks, trial.answers(calibration), strict=True)
            ]
        )
        loss = float(round_keys([losses.mean()])[0])
        results.append(Tuned(k, calibration, loss, errors[np.argsort(trial.rows)]))
    return results


def _best(
    reuse: Reuse,
    index: CaseIndex,
    references: References,
    ks: Sequence[int | None],
    *,
    selected: bool = False,
) -> Tuned:
    """The tuning of least loss, with the bar below which its probabilities fade."""
    best = min(tune(reuse, index, references, ks, selected=selected), key=lambda tuned: tuned.loss)
    if not len(best.errors) or not fading.applies(index):
        return best

    def work(near: Neighbourhoods) -> fading.Fading:
        answers = Answers(reuse.energy, near, lambda: best.calibration)
        return fading.Fading(near, answers.probabilities, answers.likeliest)

    found = each_block(attrs.evolve(reuse, k=best.k), index, references, work)
    rows, blocks = zip(*found, strict=True)
    bar = fading.fitted_bar(blocks, references.truth[np.concatenate(rows)])
    return best._replace(calibration=attrs.evolve(best.calibration, wording=bar))


def short_list(reuse: Reuse, index: CaseIndex, size: int) -> list[int | None]:
    """The values of k worth trying on a base of that size."""
    if reuse.energy.ks:
        return list(reuse.energy.ks)
    ks: list[int | None] = [k for k in KS if k < size]
    shared = reuse.adaptation is None and reuse.energy.compiled and not index.outcome_type.bounded
    return [*ks, None] if size <= (MOST_WHOLE if shared else KS[-1]) else ks


def affordable(reuse: Reuse, index: CaseIndex, ks: Sequence[int | None]) -> int:
    """How many references `tune` should get. It holds all their neighbourhoods at once."""
    sizes = [min(k or len(index), len(index)) for k in ks if k or reuse.adaptation]
    if reuse.curves is not None:
        return max(
            20,
            min(
                2 * MOST_REFERENCES if index.measure.compiled else 200,
                _MOST_HELD // (4 * sizes[0] * index.outcome_type.group_count),
                _MOST_PAIRS // len(index),
            ),
        )
    held = max([size**2 for size in sizes] + [len(index) * (None in ks)])
    most = MOST_REFERENCES if index.measure.compiled and reuse.energy.compiled else 200
    return max(20, min(most, _MOST_HELD // held, _MOST_PAIRS // len(index)))


def for_tuning(
    reuse: Reuse, index: CaseIndex, ks: Sequence[int | None], seed: int
) -> tuple[CaseIndex, References]:
    """The base, and as many of its own cases as are affordable."""
    if list(ks) == [None] and len(index) > MOST_WHOLE and reuse.energy.uses_pairs:
        # T is stored per size², so a sample of the base serves.
        index = index.take(sample_cases(index.cases, MOST_WHOLE, seed), same_classes=True)
    references = References.within(index, reuse.grouping)
    return index, references.sample(affordable(reuse, index, ks), seed)


def tune_alone(reuse: Reuse, index: CaseIndex, *, choose_k: bool, seed: int) -> Tuned:
    """Tune on a sample of the base's own cases, each left out in turn."""
    untuned = Tuned(USUAL_K if choose_k else reuse.k, _untuned(reuse.energy), 0.0, np.zeros(0))
    if len(index) < 3:
        return untuned
    ks = short_list(reuse, index, len(index)) if choose_k else [reuse.k]
    best = _best(reuse, *for_tuning(reuse, index, ks, seed), ks)
    return best if len(best.errors) else untuned


def tune_kept(
    reuse: Reuse,
    index: CaseIndex,
    references: References,
    kept: np.ndarray,
    ks: Sequence[int | None] | None,
    seed: int,
) -> Tuned:
    """The k, of `ks` or else any, and the calibration that do best with only those cases."""
    small = index.take(kept, same_classes=True)
    ks = ks or short_list(reuse, index, len(kept))
    references = references.sample(affordable(reuse, small, ks), seed)
    references = references.against(kept, len(index))
    if len(kept) == 1:
        references = references.take(np.flatnonzero(references.own < 0))
    if not len(references.own):
        return Tuned(ks[0], _untuned(reuse.energy), 0.0, np.zeros(0))
    return _best(reuse, small, references, ks, selected=len(kept) < len(index))
