import math

import pytest

import cbr
from cbr.similarity import Composite


def test_contract():
    cbr.testing.check_local("great-circle", [(48.86, 2.35), (51.51, -0.13), (-33.87, 151.21)])


def test_a_degree_of_the_equator_across_the_date_line():
    measure = cbr.create("local", "great-circle", half_km=2 * math.pi * 6371.0088 / 360)
    assert measure((0, 179.5), "0, -179.5") == pytest.approx(0.5)
    assert measure((90, 0), (88, 77)) == pytest.approx(0.25)


def test_an_impossible_place_is_refused():
    cases = cbr.CaseBase.from_table({"at": [(0, 0), (1, 1)]})
    with pytest.raises(cbr.CBRError, match="latitude"):
        cbr.Engine(cases, Composite({"at": "great-circle"})).retrieve({"at": (151, -33)})
