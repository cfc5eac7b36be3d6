"""No command drops what people entered in a model, unless it is asked to."""

import os

import pytest

import cbr
from benchmarks import durability
from cbr.storage.database import Database

DATA = "wood.csv --outcome grade --id tag --similarity gower --reuse kernel"
WRITERS = [f"fit {DATA}", f"fit {DATA} --max-cases 6", f"curate {DATA}"]


def intercept(monkeypatch, writer, first):
    """Call `first` when the command begins to fit."""

    def fit(*args, **options):
        first()
        return cbr.fit(*args, **options)

    monkeypatch.setattr(f"cbr.cli.commands.{writer.split()[0]}.fit", fit)


@pytest.mark.parametrize("writer", WRITERS)
def test_a_model_that_has_gained_is_refused_before_the_fit(
    run, refused, model, monkeypatch, writer
):
    run("retain wood.cbr tag=new length=3 grade=good")
    run("revise wood.cbr new poor")
    with monkeypatch.context() as patch:
        intercept(patch, writer, pytest.fail)
        refused(f"{writer} -o wood.cbr", "drop 1 retained case and 1 corrected outcome")
    run(f"{writer} -o wood.cbr --overwrite")
    assert "new" not in cbr.storage.export(cbr.load(model))["tag"]


@pytest.mark.parametrize("writer", WRITERS)
def test_a_change_during_the_fit_is_kept(run, model, monkeypatch, writer):
    with cbr.connect(model) as live:
        intercept(monkeypatch, writer, lambda: live.retain({"length": 3}, "good"))
        assert "1 retained case" in run(f"{writer} -o wood.cbr", status=1).err
        assert len(live.cases) == 61


def test_what_only_a_fit_wrote_is_replaced(run, model):
    for writer in WRITERS[1:]:
        run(f"{writer} -o wood.cbr --no-archive")
        assert (len(cbr.load(model).cases), len(cbr.load(model).archive)) == (6, 0)
        run(f"{writer} -o wood.cbr --seed 1")
        assert len(cbr.load(model).archive) == 54


def test_a_model_is_curated_again_after_a_correction(run, refused, model):
    run("curate wood.cbr --max-cases 6 -o next.cbr")
    run("mark wood.cbr pinned p1")
    run("curate wood.cbr --max-cases 7 -o next.cbr")
    assert "p1" in cbr.load("next.cbr").cases
    run("mark next.cbr confirmed p1")
    refused("curate wood.cbr -o next.cbr", "drop 1 mark")


def test_a_plan_with_pins_is_replaced_by_itself_alone(run, refused, model):
    for _ in range(2):
        run("curate wood.cbr --max-cases 6 --keep p1 -o next.cbr")
    refused("curate wood.cbr --max-cases 7 -o next.cbr --plan plan.txt", "1 applied plan")
    refused(f"fit {DATA} -o next.cbr", "1 applied plan")


@pytest.mark.parametrize("writer", WRITERS)
def test_a_foreign_file_is_left_alone(refused, folder, writer):
    (folder / "comic.cbr").write_bytes(b"Rar!\x1a\x07\x00 the only copy")
    refused(f"{writer} -o comic.cbr --overwrite", "not a cbr model")


def test_no_other_output_replaces_a_model(refused, run, model):
    run(f"fit {DATA} -o other.cbr")
    refused("export other.cbr --format csv -o wood.cbr", "it is a model")
    refused("curate other.cbr --plan wood.cbr", "it is a model")
    refused("curate other.cbr -o kept.csv --no-archive", "for a model", status=2)


def test_curate_writes_a_sound_model_after_a_crash(run, folder, model):
    def crash():
        Database._finish = lambda *_: os._exit(0)
        cbr.connect(model).retain({"wood": "w" * 100_000}, "good")

    writer = durability.FORK.Process(target=crash)
    writer.start()
    writer.join()
    assert (folder / "wood.cbr-journal").exists()
    run(f"curate {DATA} -o wood.cbr")
    assert len(cbr.load(model).cases) == 6
    assert sorted(os.listdir(folder)) == ["wood.cbr", "wood.csv"]


def test_purge(run, refused, folder):
    run(f"fit {DATA} --max-cases 6 -o wood.cbr")
    run("retain wood.cbr tag=secret length=3 wood=zebrano grade=good")
    refused("purge wood.cbr", "or --archive", status=2)
    refused("purge wood.cbr secret absent --archive", "'absent'")
    shown = run("purge wood.cbr secret").out
    assert shown == "Erased 1 case, which leaves 6 active and 54 archived.\n"
    stored = (folder / "wood.cbr").read_bytes()
    assert b"secret" not in stored and b"zebrano" not in stored
    assert "Erased 54 cases" in run("purge wood.cbr --archive").out
    refused(f"fit {DATA} -o wood.cbr", "2 purges")
