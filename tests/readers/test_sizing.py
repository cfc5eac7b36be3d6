import gzip

import pytest

import cbr
from cbr import resources
from cbr.errors import LimitError

TABLE = b"u,v,y\n" + b"1.5,2.5,yes\n" * 40_000


@pytest.fixture(autouse=True)
def _small_machine(monkeypatch):
    monkeypatch.setattr(resources, "machine_memory", lambda: 2 * 2**20)
    cbr.configure(memory="1MB")


def test_a_text_file_is_refused_with_the_estimate_for_all_of_it(tmp_path):
    (tmp_path / "t.csv").write_bytes(TABLE)
    with pytest.raises(LimitError, match=r"needs 5 MB.*has 2 MB.*dask"):
        cbr.read_cases(tmp_path / "t.csv")
    cbr.configure(memory="7MB")
    assert len(cbr.read_cases(tmp_path / "t.csv")) == 40_000


def test_a_packed_file_is_refused_as_it_grows(tmp_path):
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(TABLE))
    with pytest.raises(LimitError, match="needs 2 MB or more"):
        cbr.read_cases(tmp_path / "t.csv.gz")


def test_the_working_memory_alone_refuses_no_file(tmp_path, monkeypatch):
    monkeypatch.undo()
    (tmp_path / "t.csv").write_bytes(TABLE)
    assert len(cbr.read_cases(tmp_path / "t.csv")) == 40_000
