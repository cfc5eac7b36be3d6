"""The ages of cases, and weights that fall with both distance and age.

An age is a count of the cases that are nearer in time to the query, so it has no unit, and the
order of rows plays no part. A case's weight is a sum over a grid of widths and half-lives:

    wᵢ = Σ share(width, half-life) × closeness(dᵢ ÷ width) × 2 ** (−ageᵢ ÷ half-life)

The shares are learnt. Where age tells nothing, all goes to the half-life that is infinite.
"""

from collections.abc import Sequence

import numpy as np

from cbr.cases import Table
from cbr.energy.adapted.expected import closeness
from cbr.energy.ties import Counted, Ranking
from cbr.kernels.rounding import FARTHEST, round_keys
from cbr.search.base import LeftOut

# In bandwidths. Under the last, a case counts for its age alone.
WIDTHS = (0.4, 1.0, 2.5, np.inf)
HALF_LIVES = (1.0, 8.0, 64.0, 512.0, np.inf)
KERNELS = len(WIDTHS) * len(HALF_LIVES)
# Where the learning of the shares starts: near cases count, of any age.
USUAL_SHARES = tuple(np.outer([1, 0.5, 0.03, 0.003], [1, 0.5, 0.5, 0.5, 1]).ravel().tolist())
# A fit learns these shares alone. The briefest kernels pay only if each case is retained before the
# next is asked, which a track record must show.
LASTING = np.tile(np.array(HALF_LIVES) > 1, len(WIDTHS))
# So many of the latest cases join the nearest, since what just happened may bear on any query.
LATEST = 48
# A step in the logarithm of a share, where all the queries agree on it, and the longest allowed.
_PACE, _LONGEST_STEP = 1.2, 1.0
# A slope below this part of the loss is too slight to follow.
_SLIGHT = 0.001
# Within these a kernel is neither lost for good, nor so strong that the curves have no say.
_SHARES = (1e-4, 300.0)


def kernels(distances: np.ndarray, ages: np.ndarray, bandwidth: float) -> np.ndarray:
    """(queries, cases, KERNELS), by width and then by half-life."""
    near, young = _factors(distances, ages, bandwidth)
    return (near[..., :, None] * young[..., None, :]).reshape(*ages.shape, KERNELS)


def weights(
    distances: np.ndarray, ages: np.ndarray, bandwidth: float, shares: Sequence[float]
) -> np.ndarray:
    """(queries, cases): the kernels, each at its share."""
    near, young = _factors(distances, ages, bandwidth)
    return np.einsum("qcw,wh,qch->qc", near, np.reshape(shares, (len(WIDTHS), -1)), young)


def steps(slopes: np.ndarray, length: float) -> np.ndarray:
    """The factors that lead down the slopes (queries, 1 + m), whose first column has the losses.

    Each slope counts against its own scatter, so that a small share can grow as fast as any.
    """
    slopes = np.nan_to_num(slopes, posinf=0, neginf=0)
    slopes = slopes[:, 1:] / (slopes[:, 0].mean() or 1)
    logs = -_PACE * length * slopes.mean(axis=0)
    logs /= np.sqrt(np.square(slopes).mean(axis=0)) + _SLIGHT
    return np.exp(logs.clip(-_LONGEST_STEP, _LONGEST_STEP))


def bounded(shares: np.ndarray) -> tuple[float, ...]:
    """As a calibration holds them."""
    return tuple(round_keys(shares.clip(*_SHARES)).tolist())


def _factors(
    distances: np.ndarray, ages: np.ndarray, bandwidth: float
) -> tuple[np.ndarray, np.ndarray]:
    near = closeness(np.minimum(distances, 1e300)[..., None] / WIDTHS, bandwidth)
    return near, np.exp2(-ages[..., None] / HALF_LIVES)


class Timeline:
    """A base's cases in order of time: `order` has their positions, and `ordered` their times."""

    def __init__(self, times: np.ndarray, order: np.ndarray, ordered: np.ndarray) -> None:
        self.times = times
        self.order = order
        self.ordered = ordered

    @classmethod
    def of(cls, times: np.ndarray) -> "Timeline":
        if (times[1:] >= times[:-1]).all():
            return cls(times, np.arange(len(times)), times)
        order = np.argsort(times, kind="stable")
        return cls(times, order, times[order])

    def pasts(self, queries: Table, column: str, left_out: LeftOut) -> np.ndarray:
        """For each query, how many cases are no later than it. One without a time is asked now."""
        if len(left_out.now):
            return left_out.times[self.order].searchsorted(left_out.now)
        for at, attribute in enumerate(queries.attributes):
            if attribute.name == column:
                return self.ordered.searchsorted(queries.data[at], "right")  # NaN sorts last
        return np.full(len(queries), len(self.times))

    def ages(self, positions: np.ndarray, pasts: np.ndarray) -> np.ndarray:
        """(queries, cases). Cases of one time all have the age of the middle one."""
        times = self.times[positions]
        pasts = pasts[:, None]
        first = self.ordered.searchsorted(times)
        end = self.ordered.searchsorted(times, "right")
        end = np.where(first < pasts, np.minimum(end, pasts), end)
        return np.abs(pasts - (first + end) / 2) - 0.5

    def with_latest(self, found: Counted, ranking: Ranking, pasts: np.ndarray) -> Counted:
        """Those cases, and the latest that each query may see. A tie joins whole or not at all."""
        index = ranking.index
        slots = pasts[:, None] - np.arange(1, LATEST + 2)
        latest = self.order[slots.clip(0)]
        times = np.where(slots < 0, -np.inf, self.times[latest])
        latest = latest[:, :-1]
        joining = times[:, :-1] > times[:, -1:]
        joining &= ~(latest[:, :, None] == found.positions[:, None]).any(axis=2)
        if ranking.left_out is not None:
            joining &= ~LeftOut.of(ranking.left_out).hides(latest)
        if index.search.filter is not None:
            joining &= index.search.filter.mask[latest]
        if len(pasts) == 1:
            keys = index.measure.keys(ranking.queries, index.points.take(latest[0]))
        else:
            distinct, columns = np.unique(latest, return_inverse=True)
            keys = index.measure.keys(ranking.queries, index.points.take(distinct))
            keys = np.take_along_axis(keys, columns.reshape(latest.shape), axis=1)
        masses = np.ones(found.keys.shape) if found.masses is None else found.masses
        masses = np.hstack([masses, joining & (keys > FARTHEST)])
        counted = masses > 0
        positions = np.where(counted, np.hstack([found.positions, latest]), found.positions[:, :1])
        keys = np.where(counted, np.hstack([found.keys, keys]), found.keys[:, :1])
        best = np.argsort(np.where(counted, -keys, np.inf), axis=1, kind="stable")
        at = np.arange(len(pasts))[:, None], best[:, : counted.sum(axis=1).max()]
        return Counted(positions[at], keys[at], masses[at], found.size + LATEST)
