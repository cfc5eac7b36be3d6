"""The rows that stand for clusters: medoids, or inputs to an SNN found by back-propagation."""

from collections.abc import Callable

import numpy as np

from cbr.cases import Table
from cbr.kernels.learning.features import LINEAR_UP_TO
from cbr.learning.constraints import totals
from cbr.learning.losses import cross_entropy
from cbr.learning.neural import network
from cbr.learning.neural.measures import SNN
from cbr.learning.training import Parameters, descend, one_blas_thread

_MOST_SEEDS = 1000
_MOST_MEMBERS = 128
_ROUNDS = 30


def seeds(
    scores: np.ndarray, groups: np.ndarray, count: int, rng: np.random.Generator, *, greedy: bool
) -> np.ndarray:
    """The medoids of `count` groups of rows, as columns of scores (rows, candidates).

    As in k-means++, a group is the likelier the larger it is and the worse the medoids so far
    serve it. With `greedy`, the likeliest is taken.
    """
    sizes = np.bincount(groups)
    largest = np.argsort(rng.random(len(sizes)) - sizes)[:_MOST_SEEDS]
    rows = np.flatnonzero(np.isin(groups, largest))
    summed = totals(np.unique(groups[rows], return_inverse=True)[1], scores[rows], len(largest))
    need = sizes[np.sort(largest)].astype(float)
    chosen: list[int] = []
    for _ in range(count):
        need = need + (not need.any())
        group = need.argmax() if greedy else rng.choice(len(need), p=need / need.sum())
        chosen.append(next(x for x in np.argsort(-summed[group], kind="stable") if x not in chosen))
        need = summed.max(axis=1) - summed[:, chosen].max(axis=1)
    return np.array(chosen)


def settled_medoids(
    scores: np.ndarray,
    candidates: np.ndarray,
    medoids: np.ndarray,
    assign: Callable[[np.ndarray], np.ndarray],
) -> tuple[np.ndarray, np.ndarray]:
    """Assign the rows and choose each cluster's medoid, in turn, until nothing changes.

    scores is (rows, candidates), and `candidates` gives the row of each column. Returns the
    medoids, as columns, and the labels.
    """
    count, labels = len(medoids), assign(scores[:, medoids])
    for _ in range(_ROUNDS):
        inside = labels[candidates] == np.arange(count)[:, None]
        better = np.where(inside, totals(labels, scores, count), -np.inf).argmax(axis=1)
        better[~inside.any(axis=1)] = -1
        for cluster in np.flatnonzero(better < 0):
            # A cluster with no candidate keeps its medoid; an empty one takes the worst served.
            served = scores[candidates[:, None], medoids].max(axis=1)
            wishes = [medoids[cluster]] * (cluster in labels) + np.argsort(served).tolist()
            better[cluster] = next(x for x in wishes if x not in better)
        if (better == medoids).all():
            break
        medoids, labels = better, assign(scores[:, better])
    return medoids, labels


def input_loss(
    weights: Parameters, centres: np.ndarray, members: np.ndarray, penalty: float
) -> tuple[float, np.ndarray]:
    """For centres (clusters, features) and members (clusters, n, features): the mean of
    −log similarity to the members plus penalty × |centre|², summed over clusters; and its gradient.
    """
    clusters, size, width = members.shape
    pairs = np.concatenate([np.repeat(centres, size, axis=0), members.reshape(-1, width)]).T
    logits, backward = network.outputs(weights, pairs[None, None])
    value, slope = cross_entropy(logits.mean(axis=0), np.ones((1, clusters * size)))
    of_hidden = backward(np.broadcast_to(slope / len(logits), logits.shape))[1]
    of_pairs = (weights["first"].mT @ of_hidden[..., : clusters * size]).sum(axis=(0, 1))
    of_centres = of_pairs.T.reshape(members.shape).sum(axis=1)
    value = clusters * value + penalty * np.square(centres).sum()
    return value, clusters * of_centres + 2 * penalty * centres


@one_blas_thread()
def optimised(
    snn: SNN,
    start: Table,
    rows: Table,
    labels: np.ndarray,
    penalty: float,
    rng: np.random.Generator,
) -> Table:
    """`start`, with the numbers of each row moved to where the SNN finds it most like its cluster.

    Attributes of other kinds stay, so that each result is still a row.
    """
    features, weights = snn._features, snn._weights()
    numbers = np.array([block.kind == "number" for block in features.blocks])
    numbers &= features.scales[features.starts] > 0
    free, used = features.starts[numbers], np.unique(labels)
    drawn = [np.resize(rng.permutation(np.flatnonzero(labels == x)), _MOST_MEMBERS) for x in used]
    members = np.stack([features(rows.take(some)) for some in drawn])

    def placed(values: np.ndarray) -> Table:
        array = start.data.copy()
        values = values.clip(-LINEAR_UP_TO, LINEAR_UP_TO) / features.scales[free]
        array[np.ix_(features.columns[numbers], used)] = (values + features.centres[free]).T
        return start.like(array)

    def gradient(now: Parameters) -> Parameters:
        centres = features(placed(now["numbers"]))[used]
        return {"numbers": input_loss(weights, centres, members, penalty)[1][:, free]}

    first = {"numbers": features(start)[np.ix_(used, free)]}
    return placed(descend(first, gradient, None, rate=0.03, rounds=6, steps=10)["numbers"])
