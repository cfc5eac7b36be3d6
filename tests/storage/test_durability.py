"""The short forms of benchmarks/durability.py, whose functions assert that nothing is lost."""

import shutil
from pathlib import Path

import pytest

import cbr
from benchmarks import durability


def test_a_killed_writer(tmp_path):
    assert durability.kills(tmp_path, 12).startswith("12 kills")


def test_a_killed_upgrade(tmp_path):
    assert durability.upgrades(tmp_path, 12).startswith("12 kills")


def test_a_file_of_format_1_stays_so_until_it_is_changed(tmp_path):
    path = Path(shutil.copy(durability.FORMAT_1, tmp_path))
    with cbr.connect(path) as live:
        live.solve({"length": 1})
        with pytest.raises(cbr.UnknownId):
            live.remove(999)
        assert path.read_bytes() == durability.FORMAT_1.read_bytes()
        live.remove(0)
    assert int.from_bytes(path.read_bytes()[60:64]) == cbr.storage.FORMAT == 3


def test_a_full_disk(tmp_path):
    assert durability.disk(tmp_path, 6).startswith("6 full disks")


def test_four_processes(tmp_path):
    assert "retained 40 cases" in durability.crowd(tmp_path, 10)


def test_saving_over_a_file_that_another_process_has_open(engine, path):
    ours, theirs = durability.FORK.Pipe()

    def hold():
        with cbr.connect(path) as live:
            theirs.send(live.retain({"x": 1}, "a"))
            theirs.recv()
            theirs.send((live.archive.ids, live.retain({"x": 2}, "b")))

    holder = durability.FORK.Process(target=hold, daemon=True)
    holder.start()
    theirs.close()
    assert ours.recv() == 6
    engine.retain({"x": 3}, "a", id=50)
    engine.remove(0)
    cbr.save(engine, path, overwrite=True)
    ours.send("saved")
    assert ours.recv() == ([0], 51)
    holder.join()
    assert cbr.load(path).cases.ids == [1, 2, 3, 4, 5, 50, 51]
