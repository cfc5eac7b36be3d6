import functools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cbr.cases import Table
from cbr.kernels.similarity.distances import ABSOLUTE, MISMATCH
from cbr.learning import linear, losses, metric, weights
from cbr.learning.additive.reweighing import kernel_loss
from cbr.learning.neural import network
from cbr.learning.neural.distance_start import embedded
from cbr.learning.representatives import input_loss
from cbr.similarity.terms import Term, Terms
from tests.naive import learning as naive

CLASSES = np.array([0, 1, 5, 0, 1, 0, 1, 5, 0, 7])
each_loss = pytest.mark.parametrize("loss", losses.LOSSES.values(), ids=losses.LOSSES)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def assert_slopes(found, function, array):
    expected = naive.slopes(function, array)
    assert np.abs(expected).max() > 1e-5
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-8)


def random_networks(rng, blocks):
    start = network.first_parameters(2, np.ones(blocks), (3, 4, 2), rng)
    return {name: rng.normal(size=array.shape) for name, array in start.items()}


@each_loss
def test_loss(loss, rng):
    distances = rng.uniform(0, 3, (10, 10))
    slope = loss.function(distances, CLASSES)[1]
    assert_slopes(slope, lambda: loss.function(distances, CLASSES)[0], distances)


@each_loss
@pytest.mark.parametrize("classes", [[0, 0, 0], [0, 1, 2], [0]])
def test_a_batch_without_positives_or_negatives_is_harmless(loss, classes, rng):
    value, slope = loss.function(rng.random((len(classes),) * 2), np.array(classes))
    assert np.isfinite(value) and np.isfinite(slope).all()


@each_loss
def test_linear_map(loss, rng):
    now = {"maps": rng.normal(size=(2, 4, 3)) / 2}
    arguments = (linear.embedded, now, rng.normal(size=(2, 10, 4)), np.tile(CLASSES, (2, 1)), loss)
    slope = metric.batch_loss(*arguments)[1]()["maps"]
    assert_slopes(slope, lambda: metric.batch_loss(*arguments)[0], now["maps"])


@each_loss
@pytest.mark.parametrize("gaps", [False, True])
def test_weights(loss, gaps, rng):
    values = rng.random((4, 10))
    values[1] = rng.integers(3, size=10)
    if gaps:
        values[0, 2] = values[3, 5] = np.nan
    terms = Terms([Term(j, MISMATCH if j == 1 else ABSOLUTE, 1.0) for j in range(4)], mean=True)
    local = weights.local_distances(terms, Table(values))
    now = {"logs": rng.normal(size=3), "gain": np.array([1.3])}
    arguments = (now, np.array([np.nan, np.nan, 2, np.nan]), local, CLASSES, loss)
    for name, slope in weights.weights_loss(*arguments)[1].items():
        assert_slopes(slope, lambda: weights.weights_loss(*arguments)[0], now[name])


@pytest.mark.parametrize("kind", ["snn", "neural-local", "linear"])
def test_pair_losses(kind, rng):
    alike = rng.random((2, 6))
    if kind == "snn":
        now, loss = random_networks(rng, 1), network.whole_loss
        arguments = (rng.normal(size=(2, 1, 3, 12)), alike)
    elif kind == "linear":
        now = {"maps": rng.normal(size=(2, 3, 2)), "radius": np.ones((2, 1))}
        loss = functools.partial(metric.pair_loss, linear.embedded)
        arguments = (rng.normal(size=(2, 12, 3)), alike)
    else:
        now, loss = random_networks(rng, 3), network.local_loss
        now |= {name: rng.normal(size=(2, 1, 1)) for name in ("gain", "offset")}
        now["logs"] = rng.normal(size=(2, 3, 1))
        arguments = (rng.normal(size=(2, 3, 3, 12)), alike, rng.random((2, 3, 6)) < 0.7)
    slopes = loss(now, *arguments)[1]()
    for name, array in now.items():
        assert_slopes(slopes[name], lambda: loss(now, *arguments)[0], array)


def test_back_propagation_to_the_input(rng):
    arguments = (random_networks(rng, 1), rng.normal(size=(2, 3)), rng.normal(size=(2, 5, 3)), 0.1)
    assert_slopes(input_loss(*arguments)[1], lambda: input_loss(*arguments)[0], arguments[1])


@given(st.integers(0, 1000), st.integers(2, 7))
def test_smooth_energies_become_coat_as_distances_grow(seed, size):
    rng = np.random.default_rng(seed)
    distances, classes = rng.random((size, size)), rng.integers(3, size=size)
    expected = [
        [naive.left_out_energy(distances, classes, row, r) for r in np.unique(classes)]
        for row in range(size)
    ]
    found = losses.smooth_energies(distances * 1e12, classes)[0]
    np.testing.assert_allclose(found, expected, atol=1e-4)


@given(st.integers(0, 1000), st.integers(2, 9), st.booleans())
def test_triplets_take_the_right_negatives(seed, size, hard):
    rng = np.random.default_rng(seed)
    distances, classes = 3 * rng.random((size, size)), rng.integers(3, size=size)
    expected = naive.triplet(distances, classes, hard)
    assert losses.triplet(distances, classes, hard=hard)[0] == pytest.approx(expected)


@pytest.mark.parametrize("numeric", [False, True])
def test_the_kernel_loss(numeric):
    rng = np.random.default_rng(0)
    logits, truth, votes = rng.normal(size=(4, 6)), rng.integers(3, size=4), np.arange(6) % 3
    expected = naive.slopes(lambda: kernel_loss(logits, truth, votes, numeric)[0], logits)
    np.testing.assert_allclose(kernel_loss(logits, truth, votes, numeric)[1](), expected, atol=1e-6)


def test_the_embedding_of_the_snn():
    rng = np.random.default_rng(0)
    shapes = {"first": (2, 3, 4), "first_bias": (2, 1, 4), "second": (2, 4, 2)}
    now = {name: rng.normal(size=shape) for name, shape in shapes.items()}
    rows, slope = rng.normal(size=(2, 5, 3)), rng.normal(size=(2, 5, 2))
    for name, found in embedded(now, rows)[1](slope).items():
        expected = naive.slopes(lambda: (embedded(now, rows)[0] * slope).sum(), now[name])
        np.testing.assert_allclose(found, expected, atol=1e-6)
