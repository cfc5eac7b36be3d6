"""Contract checks for the authors of plugins. A breach raises `AssertionError` and says what it is.

Each check takes a registered name or an object, and includes a round trip through a model file.
"""

import contextlib
import copy
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cbr import registry
from cbr.cases import CaseBase
from cbr.cases.shared import key_of
from cbr.cycle import Engine
from cbr.cycle.inner import state_of
from cbr.errors import CBRError, InputError, shown
from cbr.similarity import Composite
from cbr.similarity.local.base import Local, is_called, is_vectorised
from cbr.storage import load, save

__all__ = ["check_energy", "check_local", "check_retain", "check_selection", "check_similarity"]


def _expect(holds: object, breach: str) -> None:
    if not holds:
        raise AssertionError(breach)


def _expect_same(first: Any, second: Any, breach: str) -> None:
    _expect(np.shape(first) == np.shape(second) and np.allclose(first, second, 1e-9, 1e-9), breach)


@contextlib.contextmanager
def _checking(plugin: Any) -> Iterator[None]:
    try:
        yield
    except (AssertionError, CBRError) as error:
        raise AssertionError(f"{registry.label(plugin)} breaks its contract: {error}") from error


def _reloaded(engine: Engine) -> Engine:
    with tempfile.TemporaryDirectory() as folder:
        save(engine, Path(folder, "model.cbr"))
        return load(Path(folder, "model.cbr"))


def _sample() -> CaseBase:
    """Two classes that overlap, with numbers, a category and a gap."""
    rng = np.random.default_rng(0)
    classes = np.arange(30) % 2
    table = {
        "x": rng.normal(classes * 2.0).round(2),
        "z": [None, *rng.normal(size=29).round(2).tolist()],
        "wood": rng.choice(["ash", "elm", "oak"], 30).tolist(),
        "y": ["ab"[each] for each in classes],
    }
    return CaseBase.from_table(table, outcome="y")


def _check_scores(engine: Engine, plugin: Any, pairwise: Any) -> None:
    cases = engine.cases
    scores = engine.similarities(cases).to_numpy()
    _expect(((scores >= 0) & (scores <= 1)).all(), "a score is outside [0, 1].")
    _expect_same(
        scores, pairwise, "it scores a pair alone otherwise than in a batch, or at random."
    )
    index = state_of(engine).index
    # Energies compare the cases of many neighbourhoods in one call.
    ring = np.column_stack([np.arange(len(cases)), np.roll(np.arange(len(cases)), 1)])
    points = index.points.take(ring.ravel())
    keys = index.measure.grouped_keys(points, points, (len(ring), 2, 2))
    within = index.measure.similarity_of(keys)
    expected = scores[ring[:, :, None], ring[:, None, :]]
    _expect_same(within, expected, "it scores a pair otherwise among other cases.")
    if index.measure.symmetric or (
        not isinstance(plugin, Local) and getattr(plugin, "symmetric", False)
    ):
        _expect_same(scores, scores.T, "it says that it is symmetric, and is not.")
    again = _reloaded(engine).similarities(cases).to_numpy()
    _expect_same(scores, again, "its scores differ after save and load.")


def check_local(plugin: Any, values: Sequence[Any]) -> None:
    """Check a local measure on every pair of some values.

    Args:
        plugin: a registered name, or an object.
        values: two or more, and no gaps.

    Raises:
        AssertionError: saying which part of the contract is broken.
        InputError: if the values will not do.

    >>> check_local("linear", [1, 2, 5])
    """
    if len(values) < 2 or any(value is None for value in values):
        raise InputError(f"Give two or more values and no gaps, not {shown(values)}.")
    cases = CaseBase.from_table({"value": list(values)})
    with _checking(plugin):
        engine = Engine(cases, Composite({"value": plugin}))
        measure, given = engine.similarity.measures["value"], cases.situations.values(0)
        with registry.blaming(measure, "measure"):
            pairwise = [[float(measure(first, second)) for second in given] for first in given]
        unchanged = list(map(key_of, given)) == list(map(key_of, cases.situations.values(0)))
        _expect(unchanged, "it changes the values that it is given.")
        _check_scores(engine, measure, pairwise)
        shadowed = is_vectorised(measure) and is_called(measure)
        _expect(not shadowed, "its compare is never used, since it overrides __call__ or batch.")
        # Fitting again on load would pass unseen while the cases are those that it was fitted on.
        if hasattr(measure, "get_state"):
            engine.remove(cases.ids[-1])
            before, after = (each.similarities(cases) for each in (engine, _reloaded(engine)))
            _expect_same(before, after, "its state does not survive save and load.")


def check_similarity(plugin: Any, cases: CaseBase | None = None) -> None:
    """Check a whole similarity on every pair of some cases.

    Args:
        plugin: a registered name, or an object.
        cases: by default, a small table with two numbers, a category and two classes.

    Raises:
        AssertionError: saying which part of the contract is broken.
    """
    cases = _sample() if cases is None else cases
    with _checking(plugin):
        engine = Engine(cases, plugin)
        measure, rows = engine.similarity, cases.situations.rows()
        if callable(measure):
            with registry.blaming(measure, "similarity"):
                pairwise = [[float(measure(first, second)) for second in rows] for first in rows]
        else:
            pairwise = [engine.similarities([row]).to_numpy()[0].tolist() for row in rows]
        _check_scores(engine, measure, pairwise)


def check_energy(plugin: Any, cases: CaseBase | None = None) -> None:
    """Check an energy: a number for each candidate, whatever the batch, and after save and load.

    Args:
        plugin: a registered name, or an object.
        cases: by default, a small table with two numbers, a category and two classes.

    Raises:
        AssertionError: saying which part of the contract is broken.
    """
    cases = _sample() if cases is None else cases
    with _checking(plugin):
        engine = Engine(cases, reuse=plugin, k=7)
        energies = engine.energies(cases).to_numpy()
        backwards = engine.energies(cases.take(np.arange(len(cases))[::-1])).to_numpy()[::-1]
        _expect_same(energies, backwards, "its energies depend on earlier queries, or on chance.")
        again = _reloaded(engine).energies(cases).to_numpy()
        _expect_same(energies, again, "its energies differ after save and load.")


def check_retain(plugin: Any, cases: CaseBase | None = None) -> None:
    """Check a retain policy, by proposing the second half of `cases` to an engine on the first.

    Args:
        plugin: a registered name, or an object.
        cases: by default, a small table with two numbers, a category and two classes.

    Raises:
        AssertionError: saying which part of the contract is broken.
    """
    cases = _sample() if cases is None else cases
    half = len(cases) // 2
    with _checking(plugin):
        engine = Engine(cases.take(np.arange(half)), retain=plugin)
        loaded = _reloaded(engine)
        for case in cases.rows()[half:]:
            size = len(engine.cases)
            kept = engine.retain(case)
            fits = len(engine.cases) == size if kept is None else len(engine.cases) <= size + 1
            _expect(fits, "it changes the engine itself. Return the ids to displace instead.")
            loaded.retain(case)
            same = engine.cases.ids == loaded.cases.ids
            _expect(same, "it decides otherwise after save and load, or by chance.")


def check_selection(plugin: Any, cases: CaseBase | None = None) -> None:
    """Check a selection method: distinct ids of the base, no more than asked, the same by seed.

    Args:
        plugin: a registered name, or an object.
        cases: by default, a small table with two numbers, a category and two classes.

    Raises:
        AssertionError: saying which part of the contract is broken.
    """
    cases = _sample() if cases is None else cases
    size = max(2, len(cases) // 3)
    with _checking(plugin):
        engine, method = Engine(cases), registry.resolve("selection", plugin)
        other = _reloaded(engine)
        with registry.blaming(method, "selection method"):
            ids = list(copy.copy(method)(engine, size, 0))
            again = list(method(other, size, 0))
        _expect(engine.cases.ids == cases.ids, "it changes the engine.")
        _expect(ids and len(set(ids)) == len(ids), f"it returns no ids, or repeats: {shown(ids)}.")
        _expect(all(id in cases for id in ids), f"it returns unknown ids: {shown(ids)}.")
        bounded = len(ids) <= size or not getattr(method, "takes_size", True)
        _expect(bounded, f"it keeps {len(ids)} cases, when asked for {size}.")
        _expect(set(ids) == set(again), "the same seed selects otherwise on a loaded copy.")
