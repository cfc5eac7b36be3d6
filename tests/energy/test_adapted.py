"""The default model's energy and loss table, beside their slow twins."""

import functools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cbr
from cbr.cycle.answering.answers import Answers, Calibration
from cbr.cycle.inner import state_of
from cbr.energy.adapted import table as tables
from cbr.energy.removal import one_at_a_time
from cbr.energy.tables import Objective
from cbr.validation.references import References
from tests.naive import adapted as naive


@functools.cache
def state(numeric):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(size=(60, 2)), columns=["u", "v"])
    y = np.exp(table.u + table.v + rng.normal(0, 0.2, 60))
    table["y"] = y if numeric else np.array(list("abc"))[np.searchsorted([2.2, 3.2], y)]
    return state_of(cbr.fit(cbr.CaseBase.from_table(table, "y"), k=7))


def answers(numeric, query, calibration):
    index, reuse = state(numeric).index, state(numeric).model.reuse
    table = index.cases.situations.like(np.array(query)[:, None])
    near = reuse.neighbourhoods(index, table, index.measure.encode(table))
    return Answers(reuse.energy, near, lambda: calibration)


QUERIES = st.tuples(st.floats(-1, 2), st.floats(0, 1))
CALIBRATIONS = st.builds(
    Calibration,
    bandwidth=st.sampled_from([0.1, 1.0]),
    temperature=st.just(1.0),
    prior=st.sampled_from([0.01, 3.0]),
    strength=st.sampled_from([0.3, 1.0]),
)


@given(st.booleans(), QUERIES, CALIBRATIONS)
def test_an_answer_equals_its_twin(numeric, query, calibration):
    found = answers(numeric, query, calibration)
    index, curves = state(numeric).index, state(numeric).model.reuse.curves

    def expected(table):
        return curves.link(curves.measure.scores.at(curves.measure.places(table)))

    positions, keys = found.near.positions[0], found.near.keys[0]
    own = expected(index.cases.situations.like(np.array(query)[:, None]))[0]
    theirs = expected(index.cases.situations.take(positions))
    weights = [naive.weight(np.exp(key), calibration.bandwidth) for key in keys]
    options = calibration.prior, calibration.strength
    if numeric:
        scale = curves.link.scale
        cases = list(zip(weights, scale.of(index.targets(positions)), theirs[:, 0], strict=True))
        wanted = scale.outcomes(naive.estimate(own[0], cases, *options, scale.noise))
        assert found.targets[0] == pytest.approx(wanted)
    else:
        digests = [cbr.codec.digest(label) for label in index.outcome_type.labels]
        order = np.searchsorted(curves.link.classes, digests)
        cases = list(zip(weights, index.targets(positions), theirs[:, order], strict=True))
        wanted = naive.probabilities(own[order], cases, *options)
        assert np.exp(-found.energies[0]) == pytest.approx(wanted, abs=1e-9)


@given(st.booleans(), QUERIES, CALIBRATIONS)
def test_taking_each_case_away_equals_the_definition(numeric, query, calibration):
    found = answers(numeric, query, calibration)
    energy, near, bandwidth = found.energy, found.near, calibration.bandwidth
    amounts = np.ones(near.keys.shape)
    wanted = one_at_a_time(lambda fewer: energy.energies(fewer, bandwidth), near, amounts)
    assert energy.without_each(near, amounts, bandwidth) == pytest.approx(wanted, abs=1e-8)


@settings(max_examples=15)
@given(st.booleans(), st.lists(st.integers(0, 59), min_size=1, max_size=8))
def test_the_table_equals_its_twin(numeric, moves):
    index, curves = state(numeric).index, state(numeric).model.reuse.curves
    references = References.within(index)
    fill = functools.partial(curves.residuals, index, references)
    objective = Objective("log", np.full(60, 1 / 60), size=6, expectations=fill)
    table, chosen = tables.ResidualTable(index, references, objective), set()
    rules = table._start, table._importance, table._coverage, tables._PRIOR, tables._FARTHEST
    for case in moves:
        sign = -1 if case in chosen else 1
        chosen ^= {case}
        wanted = naive.table_loss(table.table, chosen, *rules, numeric)
        assert table.losses(np.array([case]), sign)[0] == pytest.approx(wanted, rel=1e-3)
        table.move(case, sign)
