"""Training a map of rows to points, so that the cases of one outcome lie near each other."""

from collections.abc import Callable

import numpy as np

from cbr.learning.losses import Loss, cross_entropy, points_loss
from cbr.learning.outcomes import Outcomes
from cbr.learning.pairs import BATCH, Links
from cbr.learning.state import single
from cbr.learning.training import MEMBERS, Evaluated, Parameters

# From parameters and rows (members, n, features): the points (members, n, dimensions), and the
# function from their gradient to that of the parameters.
Embed = Callable[[Parameters, np.ndarray], tuple[np.ndarray, Callable[[np.ndarray], Parameters]]]

# Training stops on this many fixed batches for each member.
_HELD_BATCHES = 4


def batch_loss(
    embed: Embed, now: Parameters, rows: np.ndarray, classes: np.ndarray, loss: Loss
) -> Evaluated:
    """For one batch of rows and their classes (members, n) for each member."""
    points, backward = embed(now, rows)
    values, slopes = zip(*map(points_loss, points, classes, [loss] * len(points)), strict=True)
    return sum(values), lambda: backward(np.stack(slopes))


def pair_loss(embed: Embed, now: Parameters, rows: np.ndarray, alike: np.ndarray) -> Evaluated:
    """A pair is alike with the logit radius − squared distance. The first sides come first."""
    points, backward = embed(now, rows)
    apart = np.subtract(*np.split(points, 2, axis=1))
    value, slope = cross_entropy(now["radius"] - np.square(apart).sum(axis=2), alike)

    def gradient() -> Parameters:
        of_second = 2 * slope[..., None] * apart
        of_radius = slope.sum(axis=-1, keepdims=True)
        return backward(np.hstack([-of_second, of_second])) | {"radius": of_radius}

    return value, gradient


def metric_objective(
    embed: Embed,
    rows: np.ndarray,
    outcomes: Outcomes,
    seen: np.ndarray,
    loss: Loss,
    links: Links | None,
    radius: float,
    rng: np.random.Generator,
) -> tuple[Callable[[Parameters], Parameters], Callable[[Parameters], float] | None]:
    """The gradient and the held-out loss that `descend` takes.

    At the squared distance `radius`, a linked pair is as likely alike as not.
    """

    def draw(among: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        size = min(loss.batch, *map(len, among))
        positions, classes = np.stack([outcomes.batch(own, size, rng) for own in among], axis=1)
        return rows[positions], classes

    taught = list(map(np.flatnonzero, seen))
    unseen = list(map(np.flatnonzero, ~seen))
    held = [] if seen.all() else [draw(unseen) for _ in range(_HELD_BATCHES)]

    def gradient(now: Parameters) -> Parameters:
        slopes = batch_loss(embed, now, *draw(taught), loss)[1]()
        if links is None:
            return slopes
        picked = rng.integers(len(links.alike), size=(MEMBERS, BATCH))
        sides = single(links.rows[np.hstack(list(links.pairs[:, picked]))])
        fixed = {"radius": single(np.array([radius]))}
        linked = pair_loss(embed, now | fixed, sides, links.alike[picked])[1]()
        return {name: slope + links.share * linked[name] for name, slope in slopes.items()}

    def held_out_loss(now: Parameters) -> float:
        return sum(batch_loss(embed, now, *batch, loss)[0] for batch in held)

    return gradient, held_out_loss if held else None
