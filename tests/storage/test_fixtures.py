import json

import numpy as np
import pytest

import cbr
from cbr import codec
from cbr.storage import FORMAT
from tests.storage.make_fixtures import FIXTURES, answers, uncovered

FILES = sorted(FIXTURES.glob("*/*.cbr"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_released_file_gives_the_same_answers(path, tmp_path):
    stored = json.loads(path.with_suffix(".json").read_text())
    engine = cbr.load(path)
    cbr.save(engine, tmp_path / "again.cbr")
    found = answers(engine, codec.decode(stored["queries"]))
    assert answers(cbr.load(tmp_path / "again.cbr"), codec.decode(stored["queries"])) == found
    for name, expected in stored["answers"].items():
        if np.array(expected).dtype.kind == "f":
            np.testing.assert_allclose(found[name], expected, rtol=1e-5, atol=1e-6, err_msg=name)
        else:
            assert found[name] == expected, name


@pytest.mark.parametrize("kind", ["similarity", "local", "energy", "adapt"])
def test_every_built_in_has_a_fixture(kind):
    missing = uncovered(kind, FIXTURES / f"format-{FORMAT}")
    assert not missing, "Run tests/storage/make_fixtures.py, and commit what it adds."
