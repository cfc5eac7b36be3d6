"""Feed damaged files to the readers. Anything but a result or a CBRError is a failure.

    python fuzz/readers.py delimited 600
    python fuzz/readers.py arff 600 --seed 7

Each input is made from the seed and its own number, so a failure can be made again.
"""

import argparse
import datetime as dt
import io
import random
import re
import tempfile
import time
import warnings
import zipfile
from collections import Counter
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any

import xlwt

from cbr import CaseBase, CBRError, CBRWarning, readers

TABLE: dict[str, list[Any]] = {
    "id": ["007", "008", "010", "011"],
    "size": [1.5, None, -2000.25, 4.0],
    "count": [1, 20, 300, 4000],
    "day": [dt.datetime(2024, 1, day) for day in (2, 13, 21, 30)],
    "ok": [True, False, None, True],
    "colour": ["dark, red", "=blue", 'say "é"', None],
    "y": ["a", "b", "a", "b"],
}
SUFFIXES = {
    "delimited": ".csv",
    "arff": ".arff",
    "json": ".json",
    "jsonl": ".jsonl",
    "excel": ".xlsx",
    "old-excel": ".xls",
    "parquet": ".parquet",
}
TEXTS = {
    "delimited": [
        "Report\r\n\r\nsize;day;y;;note\r\n1.234,5;31.01.24;a;;see\r\n-;01.02.24;B\r\nTotal;;\r\n",
        "size\tcount\tday\ty\n$1,200\t5%\tJan 5, 2024 1:05 PM\t1\n($3)\t7%\t2024-02-01T10:00Z\t0\n",
        "a,1,?\nb,2,n\na,3,n\n",
        'sep=|\n|size|colour|y\n0|1e3|\'=x|a\n1|NA| "two\nlines" |b\n',
        "size count y\n 1  2 3\n 4  5 6\n",
    ],
    "arff": [
        "% note\n@relation r\n@attribute 'size' numeric\n@attribute colour { 'dark red', blue }\n"
        '@attribute day date "dd/MM/yyyy"\n@attribute id string\n@attribute y {a,b}\n@data\n'
        "1.5,'dark red',01/02/2024,'it\\'s',a % first\n?,blue,?,x,b\n{0 3, 2 03/04/2024, 4 b}\n",
        "@relation k\n@attribute size real[0.0,9.0]\n@attribute count integer [1, 5]\n"
        "@attribute y{0,1}\n@inputs size, count\n@outputs y\n@data\n1.0, 2, 0\n<null>, 3, 1\n",
    ],
    "json": [
        '{"data": [{"size": 1, "tags": ["a", {"b": 2}], "y": "a"}, {"Size": "2", "y": "b"}]}',
        '{"size": {"0": 1, "1": null}, "y": {"0": "a", "1": "b"}}',
        '{"columns": ["size", "y"], "data": [[1, "a"], [2, "b"]]}',
        '{"size": [1, 2], "y": [true, false]}',
        '[["size", "y"], [1, "a"], [2.5, "b"]]',
    ],
}
TOKENS = [
    *",;\t|\n\r\"' \\{}[]%#@?.-+=:/()0\0\ufeff\xa0é²٣",
    *("NA", "null", "NaN", "inf", "1e999", "1e200", "true", "007", "1,234", "1.234", "9" * 400),
    *("01/02/2024", "0001-01-01 00:00+23:59", "9999-12-31", "Total", "y", "size", "id", "[]", "{}"),
    *("@data\n", "@attribute z ", "sep=", '"\\ud800"', "[" * 40, '""', "\n\n", "9" * 5000),
]
OPTIONS: dict[str, list[Any]] = {
    "separator": [",", ";", "\t", " ", "\\", "1"],
    "decimal": [".", ","],
    "encoding": ["utf-8", "utf-16", "cp1252", "utf-7"],
    "header": [True, False],
    "names": [["size", "count", "y"], list(TABLE)],
    "dates": ["dmy", "mdy", "ymd"],
    "sheet": [1, "data"],
    "missing": [[], ["1", "a"]],
}
KINDS = ["number", "category", "boolean", "ordinal", "date", "text", "object", ["a", "b", 1]]
BASE = CaseBase.from_table(TABLE, "y", id="id")


def mutated(data: bytes, rng: random.Random) -> bytes:
    for _ in range(rng.choice((1, 1, 2, 3, 8))):
        start = rng.randrange(len(data) + 1)
        stop = start + rng.choice((0, 0, 1, 1, 4, 30))
        other = rng.randrange(len(data) + 1)
        patch = rng.choice((b"", rng.randbytes(1), data[other : other + rng.randrange(40)]))
        if rng.random() < 0.6:
            patch = rng.choice(TOKENS).encode()
        # Replacing a whole value keeps the syntax, and so reaches the code behind the parser.
        words = list(re.finditer(rb'"[^"]*"|[\w.]+', data))
        if words and rng.random() < 0.4:
            start, stop = rng.choice(words).span()
        data = data[:start] + patch + (data[stop:] if rng.random() < 0.97 else b"")
    return data


def mutated_workbook(data: bytes, rng: random.Random) -> bytes:
    """Damage inside the archive, where no checksum stops it."""
    output = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(output, "w") as new:
        victim = rng.choice([*old.namelist(), *["xl/worksheets/sheet1.xml"] * 20])
        for name in old.namelist():
            new.writestr(name, mutated(old.read(name), rng) if name == victim else old.read(name))
    return output.getvalue() if rng.random() < 0.9 else mutated(data, rng)


def mutated_in_place(data: bytes, rng: random.Random) -> bytes:
    """Damage that keeps a binary file's offsets."""
    place = rng.randrange(len(data))
    flipped = data[:place] + rng.randbytes(1) + data[place + 1 :]
    return flipped if rng.random() < 0.8 else mutated(data, rng)


def old_workbook() -> bytes:
    book, output = xlwt.Workbook(), io.BytesIO()
    sheet = book.add_sheet("data")
    for j, (name, values) in enumerate(TABLE.items()):
        style = xlwt.easyxf(num_format_str="YYYY-MM-DD" if name == "day" else "General")
        for i, value in enumerate([name, *values]):
            sheet.write(i, j, value, style)
    book.save(output)
    return output.getvalue()


def exercise(path: Path, rng: random.Random) -> int:
    """Use a file in each way that a user can, and count the uses that were not refused."""
    options = {name: rng.choice(values) for name, values in OPTIONS.items() if rng.random() < 0.05}
    roles: dict[str, Any] = {"outcome": rng.choice(("y", None))}
    name = rng.choice(list(TABLE))
    roles |= rng.choice(
        ({}, {}, {"id": name}, {"ignore": name}, {"kinds": {name: rng.choice(KINDS)}})
    )

    def as_cases() -> None:
        file = readers.CaseFile(path, **roles, **options)
        readers.cautions(file.cases)
        readers.read_queries(path, file.cases, **options)
        if rng.random() < 0.05:
            target = path.with_name("kept" + rng.choice((".csv", ".json", ".parquet", ".xlsx")))
            file.copy_rows(range(len(file.cases)), target)

    def as_queries() -> None:
        for frame in readers.iter_queries(path, BASE, rows=2, **options):
            BASE.situations.coded(frame.columns, frame.length)

    accepted = 0
    for use in (as_cases, as_queries):
        try:
            use()
            accepted += 1
        except CBRError:
            continue
    return accepted


def fuzz(
    parser: str, *, seconds: float = 600, runs: int | None = None, seed: int = 0
) -> Counter[str]:
    """Stop at `runs` inputs or after `seconds`. Returns how many were tried and were read."""
    tally: Counter[str] = Counter()
    mutators: dict[str, Callable[[bytes, random.Random], bytes]]
    mutators = {
        "excel": mutated_workbook,
        "old-excel": mutated_in_place,
        "parquet": mutated_in_place,
    }
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore", CBRWarning)
        path = Path(folder, "input" + SUFFIXES[parser])
        samples = [text.encode() for text in TEXTS.get(parser, ())]
        if parser == "old-excel":
            samples.append(old_workbook())
        elif parser != "arff":
            readers.write_table(path, TABLE)
            samples.append(path.read_bytes())
        end = time.monotonic() + seconds
        for number in count():
            if number == runs or time.monotonic() > end:
                break
            rng = random.Random(f"{seed} {number}")
            data = mutators.get(parser, mutated)(rng.choice(samples), rng)
            path.write_bytes(data)
            try:
                tally.update(tried=1, read=bool(exercise(path, rng)))
            except Exception as error:
                error.add_note(f"{parser}, seed {seed}, input {number}: {data[:2000]!r}")
                raise
    return tally


if __name__ == "__main__":
    command = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    command.add_argument("parser", choices=SUFFIXES)
    command.add_argument("seconds", type=float)
    command.add_argument("--seed", type=int, default=0)
    given = command.parse_args()
    found = fuzz(given.parser, seconds=given.seconds, seed=given.seed)
    print(
        f"{given.parser}: {found['tried']:,} inputs in {time.process_time():.0f} s of CPU, "
        f"{found['read']:,} read, the rest refused with a CBRError."
    )
