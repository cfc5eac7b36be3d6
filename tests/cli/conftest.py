import csv
import io
import json
from typing import NamedTuple

import numpy as np
import pytest

from cbr.cli import main


class Run(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def rows(self):
        return list(csv.DictReader(io.StringIO(self.out)))

    @property
    def json(self):
        return json.loads(self.out, parse_constant=pytest.fail)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder, with 60 planks in wood.csv."""
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    lines = ["tag,length,wood,cut,grade"]
    for row in range(60):
        length, wood = random.uniform(1, 9), ["oak", "elm", "ash"][row % 3]
        grade = "good" if length + (wood == "oak") * 3 > 6 else "poor"
        lines.append(f"p{row},{length:.2f},{wood},2024-01-{row % 28 + 1:02},{grade}")
    (tmp_path / "wood.csv").write_text("\n".join(lines) + "\n")
    return tmp_path


@pytest.fixture
def run(folder, capsys):
    """Run a command line in this process. Words are split at spaces, and `more` are not."""

    def run(line, *more, status=0):
        found = Run(main([*line.split(), *map(str, more)]), *capsys.readouterr())
        assert found.status == status, found.err
        return found

    return run


@pytest.fixture
def model(run):
    run("fit wood.csv --outcome grade --id tag -o wood.cbr")
    return "wood.cbr"


@pytest.fixture
def refused(run, folder):
    """Check that a command fails with one line that says `text`, and changes no file."""

    def refused(line, text, *more, status=1):
        before = {path: path.read_bytes() for path in folder.iterdir()}
        errors = [x for x in run(line, *more, status=status).err.splitlines() if x[:7] != "Warning"]
        assert len(errors) == 1 and errors[0].startswith("Error: ") and text in errors[0]
        assert {path: path.read_bytes() for path in folder.iterdir()} == before

    return refused
