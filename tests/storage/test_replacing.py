"""A save replaces a model only if nothing that people entered there is lost."""

import copy
import pickle

import pytest

import cbr
from cbr.errors import InputError, StorageError
from cbr.maintenance import mark, select

CHANGES = {
    "1 retained case": lambda engine: engine.retain({"x": 50}, "b"),
    "1 corrected outcome": lambda engine: engine.revise(0, "b"),
    "1 updated case": lambda engine: engine.update(0, {"x": 0.5}),
    "2 marks": lambda engine: mark(engine, [0, 1], "confirmed"),
    "1 removal": lambda engine: engine.remove(0),
    "1 added column": lambda engine: engine.add_column("age", "number", values={0: 3}),
    "2 changed settings": lambda engine: engine.configure(k=3, abstain=0.5),
    "1 applied plan": lambda engine: select(engine, 4, keep=[0], drop=[1]).apply(engine),
    "1 refit": lambda engine: engine.refit(),
    "1 purge": lambda engine: engine.purge(0),
}


def refused(engine, path, text, **options):
    before = path.read_bytes()
    with pytest.raises(StorageError, match=text):
        cbr.save(engine, path, **options)
    assert path.read_bytes() == before


def xs(path):
    return list(cbr.storage.export(cbr.load(path))["x"])


@pytest.mark.parametrize("what", CHANGES)
def test_what_would_go_is_named(engine, path, live, what):
    stale = cbr.load(path)
    CHANGES[what](live)
    refused(cbr.Engine(engine.cases), path, f"would drop {what}. .*overwrite=True")
    for each in (stale, copy.deepcopy(stale)):
        refused(each, path, f"changed since this engine was loaded.* drop {what}. Load it again")
    cbr.save(stale, path, overwrite=True)
    assert live.history == []


@pytest.mark.parametrize("what", CHANGES)
def test_a_script_may_run_again(engine, path, what):
    for _ in range(2):
        again = cbr.Engine(engine.cases)
        CHANGES[what](again)
        cbr.save(again, path)
    assert cbr.load(path).history == again.history


def test_a_like_change_with_other_values_is_no_repeat(engine, path, live):
    live.retain({"x": 50}, "b")
    live.add_column("age", "number", values={0: 3})
    live.configure(similarity=cbr.similarity.Gower(weights={"x": 2}))
    engine.retain({"x": 60}, "b")
    engine.add_column("age", "number", values={0: 4})
    engine.configure(similarity=cbr.similarity.Gower(weights={"x": 3}))
    refused(engine, path, "1 retained case, 1 added column and 1 changed setting")


def test_what_only_a_fit_wrote_is_replaced(engine, path):
    for size, archive in ((2, True), (3, False), (4, False), (None, True)):
        cbr.save(cbr.fit(engine.cases, "gower", max_cases=size), path, archive=archive)
    assert len(cbr.load(path).cases) == 6


def test_a_loaded_engine_does_not_undo_a_new_fit(engine, path):
    stale = cbr.load(path)
    cbr.save(cbr.Engine(engine.cases, k=3), path)
    refused(stale, path, "would drop the model that was saved there")


def test_one_program_saves_again_and_again(path):
    engine = cbr.load(path)
    for x, archive in ((10, True), (11, False), (12, False), (13, True)):
        engine.remove(engine.retain({"x": x}, "a"))
        cbr.save(engine, path, archive=archive)
    engine.purge(6)
    cbr.save(engine, path)
    assert xs(path)[6:] == [11, 12, 13]


def test_a_copy_of_a_live_engine_is_saved_until_the_file_changes(path, live):
    live.retain({"x": 10}, "a")
    copied = pickle.loads(pickle.dumps(live))
    with pytest.warns(cbr.errors.CBRWarning, match="copy of a live one"):
        copied.retain({"x": 11}, "a")
    cbr.save(copied, path)
    assert xs(path)[6:] == [10, 11]
    live.purge(7)
    refused(copied, path, "1 purge")


@pytest.mark.parametrize("archive", [True, False])
def test_a_backup_follows_its_model(path, live, archive):
    backup = path.with_name("backup")
    steps = [*CHANGES.values(), lambda engine: engine.purge(6)]
    steps += [lambda engine: engine.restore(engine.archive.ids[:1])]
    steps += [lambda engine: cbr.save(engine, path, archive=False)]
    for step in steps[:4] + steps[5:]:
        step(live)
        cbr.save(cbr.load(path), backup, archive=archive)
        assert cbr.load(backup).cases.rows() == live.cases.rows()


def test_a_backup_outlives_the_replacing_of_its_model(engine, path, live):
    live.retain({"x": 50}, "b")
    cbr.save(live, backup := path.with_name("backup"))
    cbr.save(engine, path, overwrite=True)
    refused(live, backup, "1 retained case")


def test_purging_a_case_of_the_same_id_excuses_no_loss(engine, path, live):
    assert live.retain({"x": 50}, "b") == engine.retain({"x": 60}, "b")
    engine.remove(6)
    refused(engine, path, "1 retained case", archive=False)
    engine.purge(6)
    refused(engine, path, "1 retained case")


def test_a_purged_id_is_not_set_free(engine, path, live):
    live.purge(live.retain({"x": 50}, "b"))
    refused(engine, path, "1 purge")


@pytest.mark.parametrize("opened", [cbr.load, cbr.connect])
def test_an_erased_archive_does_not_come_back(engine, path, opened):
    engine.remove(0)
    cbr.save(engine, path)
    stale = cbr.load(path)
    with opened(path) as eraser:
        cbr.save(eraser, path, archive=False)
    for each in (engine, stale):
        refused(each, path, "1 purge")


def test_a_damaged_model_is_replaced_only_on_request(engine, path):
    path.write_bytes(path.read_bytes().replace(b"oak", b"oaf"))
    refused(cbr.Engine(engine.cases), path, "damaged.*overwrite=True")
    cbr.save(engine, path, overwrite=True)
    assert cbr.load(path).cases.rows() == engine.cases.rows()


def test_overwrite_spares_other_files_and_other_outputs_spare_a_model(engine, path):
    (notes := path.with_name("notes")).write_text("the only copy")
    refused(engine, notes, "not a cbr model", overwrite=True)
    with pytest.raises(InputError, match="it is a model"):
        select(engine, 2).write(path)
    assert len(cbr.load(path).cases) == 6
