import pytest

import cbr


@pytest.fixture
def engine():
    table = {
        "x": [1.0, 2.0, 3.0, 7.0, 8.0, 9.0],
        "wood": ["oak", "oak", "elm", "elm", "fir", "fir"],
        "y": ["a", "a", "a", "b", "b", "b"],
    }
    return cbr.Engine(cbr.CaseBase.from_table(table, "y"))


@pytest.fixture
def path(tmp_path, engine):
    cbr.save(engine, tmp_path / "model.cbr")
    return tmp_path / "model.cbr"


@pytest.fixture
def live(path):
    with cbr.connect(path) as connected:
        yield connected


@pytest.fixture
def other(path):
    with cbr.connect(path) as connected:
        yield connected
