"""Errors, signals, pipes, terminals and start-up."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from cbr.cli import arguments, bars
from cbr.progress import track

CBR = [sys.executable, "-m", "cbr"]
FIT = "fit wood.csv --outcome grade"


@pytest.mark.parametrize(
    ("line", "text", "status"),
    [
        ("fitt", "Did you mean 'fit'?", 2),
        (FIT, "-o MODEL", 2),
        (f"{FIT} -o m --max-cases 150%", "50 or 10%", 2),
        (f"{FIT} -o m -k 0", "-k", 2),
        (f"{FIT} -o m --kind wood", "COL=KIND", 2),
        (f"{FIT} -o m --memory lots", "'lots'", 1),
        (f"{FIT} -o m --similarity gover", "Did you mean 'gower'?", 1),
        (f"{FIT} -o m --similarity none.toml", "none.toml", 1),
        (f"{FIT} -o ./wood.csv", "would overwrite", 1),
        (f"{FIT} -o none/m", "folder does not exist", 1),
        (f"{FIT} -o m.toml --write-similarity m.toml", "both named", 1),
        ("fit wood.cbr --outcome grade -o m", "wood.cbr", 1),
        ("fit none.csv --outcome grade -o m", "none.csv", 1),
        ("fit wood.csv --outcome grad -o m", "Did you mean 'grade'?", 1),
        ("info wood.csv", "wood.csv", 1),
        ("retain none.cbr wood.csv", "none.cbr", 1),
        ("export wood.cbr --format csv -o wood.cbr", "would overwrite", 1),
        ("predict wood.cbr wood.csv -o wood.csv", "would overwrite", 1),
        ("predict wood.cbr wood.csv -o out.doc", "Cannot tell the format", 1),
        ("predict wood.cbr wood.csv --kind length=category", "fit it again", 1),
        ("predict wood.cbr length=long -o out.csv", "'long'", 1),
        ("retrieve wood.cbr lenght=3", "Did you mean 'length'?", 1),
        ("retrieve wood.cbr length", "name=value", 2),
        ("retrieve wood.cbr length=1 length=2", "twice", 2),
        ("retrieve wood.cbr length=1 --where wood:oak", "Cannot read the filter", 2),
        ("retrieve wood.cbr length=1 --where wood>oak", "no order", 1),
        ("retrieve wood.cbr length=1 --where length=1,000", "one number or several", 2),
        ("curate wood.csv --outcome grade", "Name an output", 2),
        ("curate wood.csv --outcome grade -o wood.csv", "would overwrite", 1),
        ("curate wood.csv --outcome grade -o k.csv --keep p1", "'p1'", 1),
    ],
)
def test_bad_input_is_one_line(model, refused, line, text, status):
    refused(line, text, status=status)


@pytest.mark.parametrize(
    ("error", "text"),
    [
        (MemoryError(), "Out of memory"),
        (PermissionError(13, "Permission denied", "a.csv"), "a.csv: Permission denied"),
        (RuntimeError("one\ntwo"), "Unexpected RuntimeError"),
    ],
)
def test_no_failure_is_a_traceback_unless_asked(model, run, refused, monkeypatch, error, text):
    def fail(*_):
        raise error

    monkeypatch.setattr("cbr.cli.commands.inspecting.load", fail)
    refused("info wood.cbr", text)
    monkeypatch.setenv("CBR_TRACEBACK", "1")
    with pytest.raises(type(error)):
        run("info wood.cbr")


def test_a_late_bad_row_leaves_the_older_output(model, refused, folder):
    (folder / "out.csv").write_text("older")
    (folder / "q.csv").write_text("length\n" + "3\n" * 30_000 + "long\n")
    refused("predict wood.cbr q.csv -o out.csv", "line 30002")


def started(line, **options):
    return subprocess.Popen(
        [*CBR, *line.split()],
        stderr=subprocess.PIPE,
        # A shell's background job inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **options,
    )


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_predict_streams_and_a_signal_leaves_no_file(model, folder, stop):
    before = set(folder.iterdir())
    with started("predict wood.cbr - -o out.csv", stdin=subprocess.PIPE) as process:
        process.stdin.write(b"length,wood\n")
        # Answers appear while the input is still open.
        while not any(path.stat().st_size for path in set(folder.iterdir()) - before):
            process.stdin.write(b"3.5,oak\n" * 5000)
            process.stdin.flush()
        process.send_signal(stop)
        assert process.wait(60) == -stop
        assert process.stderr.read() == b"Interrupted.\n"
    assert set(folder.iterdir()) == before


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_a_closed_pipe_is_silent(model):
    reader, writer = os.pipe()
    os.close(reader)
    with started("export wood.cbr", stdout=writer) as process:
        os.close(writer)
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def imported(line):
    command = [sys.executable, "-X", "importtime", *CBR[1:], *line.split()]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return set(re.findall(r"\| +(\w+)[\w.]*$", listing, re.MULTILINE))


def test_start_up_imports_little(model, folder):
    modules = imported("--help")
    assert "argparse" in modules and not modules & {"numpy", "numba", "rich"}
    (folder / "one.csv").write_text("length,wood,cut\n3,oak,2024-01-05\n")
    modules = imported("predict wood.cbr one.csv")
    assert "numpy" in modules and not modules & {"pandas", "sklearn", "networkx", "rich", "dask"}


@pytest.mark.parametrize("terminal", [True, False])
def test_bars_are_drawn_only_on_a_terminal(monkeypatch, capsys, terminal):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setattr(bars, "_DELAY", 0)
    with bars.drawn():
        for _ in track(range(3), "Sawing"):
            pass
    out, err = capsys.readouterr()
    assert out == "" and ("Sawing" in err) == terminal


@pytest.mark.parametrize("command", arguments._COMMANDS)
def test_help_and_the_manual_cover_every_flag(run, command):
    manual = (Path(__file__).parents[2] / "docs" / "cli.md").read_text(encoding="utf-8")
    shown = run(f"{command} --help").out
    assert f"cbr {command}" in manual
    flags = set(re.findall(r"(?<=\s)--[a-z-]+[a-z](?=[\s,])", shown)) - {"--help", "--output"}
    assert {flag for flag in flags if flag not in manual} == set()
