"""Kill, crowd and starve the writers of a model file, and check that no case is lost.

    python benchmarks/durability.py            # all of them
    python benchmarks/durability.py kills      # or: upgrades, disk, crowd, size

The tests run short forms of the same functions. Needs fork.
"""

import argparse
import io
import itertools
import multiprocessing
import os
import random
import resource
import shutil
import signal
import sqlite3
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, redirect_stderr, redirect_stdout, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np

import cbr
from cbr import cli
from cbr.errors import StorageError
from cbr.storage.database import Database

FORK = multiprocessing.get_context("fork")
FORMAT_1 = Path(__file__).parents[1] / "tests/storage/fixtures/format-1/changes.cbr"
# A file takes one kill for each of these, in a random order, so that checking it stays cheap.
WRITERS = 2 * ["retain", "retain", "save", "purge", "curate"] + [
    "update",
    "configure",
    "add_column",
    "relearn",
]
SECRETS = ["first secret", "second secret"]


def start_file(folder: Path) -> Path:
    table = {"x": [0.5, 9.5], "note": ["first", "second"], "y": ["a", "b"]}
    cases = cbr.CaseBase.from_table(table, "y", kinds={"note": "text"})
    cbr.save(cbr.Engine(cases), folder / "model.cbr")
    return folder / "model.cbr"


def case(x: int) -> dict[str, Any]:
    """Some fill several pages of the file."""
    return {"x": x, "note": f"note {x} " * (1 + x % 3 * 300), "y": "ab"[x % 2]}


def check_kept(engine: cbr.Engine, acknowledged: dict[Any, int]) -> cbr.CaseBase:
    cases = engine.cases
    found = dict(zip(cases.ids, cases.rows(), strict=True))
    lost = [
        id for id, x in acknowledged.items() if not case(x).items() <= found.get(id, {}).items()
    ]
    assert not lost, f"lost or changed: {lost}"
    return cases


def _curated(path: Path) -> Path:
    return path.with_name("curated.cbr")


def _write(writer: str, engine: cbr.Engine, path: Path, x: int) -> Any:
    """Make one change that bears the number `x`, and return the id of its case, if it has one."""
    match writer:
        case "retain":
            return engine.retain(case(x), key=str(x))
        case "save":
            copy = cbr.load(path)
            id = copy.retain(case(x), key=str(x))
            cbr.save(copy, path)
            return id
        case "curate":
            options = ["--method", "random", "--max-cases", "2", "--seed", str(x)]
            with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as errors:
                status = cli.main(["curate", str(path), "-o", str(_curated(path)), *options])
            assert status == 0, errors.getvalue()
        case "purge":
            engine.purge(engine.archive.ids[0])
        case "update":
            engine.update(0, {"x": x})
        case "configure":
            engine.configure(k=x + 25)
        case "relearn":
            with engine.transaction():
                for _ in range(max(32, len(engine.cases))):
                    engine.retain({"x": x, "note": "bulk"}, "a")
        case "add_column":
            with engine.transaction():
                engine.add_column(f"added {x}", "number")
                engine.update(0, {f"added {x}": x})
    return None


def _write_until_killed(
    path: Path, writer: str, first: int, delay: float, pipe: Connection
) -> None:
    """Use that writer, then retain, and send what returns. Die `delay` after a commit begins.

    The kernel's timer ends the process as SIGKILL does, and is on time even on a busy machine.
    """
    commit = Database.commit

    def doomed(*arguments: Any) -> Any:
        Database.commit = commit
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_REAL, delay)
        return commit(*arguments)

    Database.commit = doomed
    engine = cbr.connect(path)
    for x in itertools.count(first):
        pipe.send((writer, _write(writer, engine, path, x), x))
        writer = "retain"


def _received(receiver: Connection) -> list[Any]:
    sent = []
    with receiver, suppress(EOFError):
        while True:
            sent.append(receiver.recv())
    return sent


def _crashed(*arguments: Any) -> list[tuple[str, Any, int]]:
    """The changes that `_write_until_killed` acknowledged."""
    receiver, sender = FORK.Pipe(duplex=False)
    process = FORK.Process(target=_write_until_killed, args=(*arguments, sender))
    process.start()
    sender.close()
    sent = _received(receiver)
    process.join()
    assert process.exitcode == -signal.SIGALRM, "the writer failed by itself"
    return sent


def _killed(work: Callable[..., None], arguments: tuple[Any, ...], delay: float) -> list[Any]:
    """What a forked writer sent before it was killed, that long after its first message."""
    receiver, sender = FORK.Pipe(duplex=False)
    writer = FORK.Process(target=work, args=(*arguments, sender))
    writer.start()
    sender.close()
    receiver.recv()
    time.sleep(delay)
    writer.kill()
    writer.join()
    assert writer.exitcode == -9, "the writer failed by itself"
    return _received(receiver)


def _retained(sent: list[tuple[str, Any, int]]) -> dict[Any, int]:
    pairs = [(id, x) for _, id, x in sent if id is not None]
    assert len(dict(pairs)) == len(pairs), "an id was handed out twice"
    return dict(pairs)


def _check_sent(path: Path, sent: list[tuple[str, Any, int]]) -> None:
    """An update or a setting only grows, so a later one may have been committed and not sent."""
    engine = cbr.load(path)
    columns = check_kept(engine, _retained(sent)).columns()
    for name in columns.keys() - {"x", "note", "y"}:
        assert int(name.split()[1]) in columns[name], "half a transaction was kept"
    for writer, id, x in sent:
        assert id is None or engine.retain(case(x), key=str(x)) == id, "a key was lost"
        assert writer != "update" or columns["x"][0] >= x, "an update was lost"
        assert writer != "configure" or engine.k >= x, "a setting was lost"
        assert writer != "add_column" or f"added {x}" in columns, "a column was lost"
    actions = [event.action for event in engine.history]
    bulk = {id for id, note in zip(engine.cases, columns["note"], strict=True) if note == "bulk"}
    assert bulk or all(writer != "relearn" for writer, _, _ in sent), "a transaction was lost"
    if bulk:
        last = max(at for at, event in enumerate(engine.history) if bulk.intersection(event.ids))
        assert actions[last + 1 : last + 2] == ["refit"], "cases were kept without their fit"
    purges = sum(event.action == "purge" for event in engine.history)
    assert purges >= sum(writer == "purge" for writer, _, _ in sent), "a purge was lost"
    assert len(engine.archive) == len(SECRETS) - purges, "half a purge was kept"
    stored = path.read_bytes()
    assert not any(secret.encode() in stored for secret in SECRETS[:purges]), "a value was left"


def _check_curated(path: Path, sent: list[tuple[str, Any, int]]) -> None:
    """It is whole, and has every case that was retained before the last curate that returned."""
    last = max((at for at, (writer, _, _) in enumerate(sent) if writer == "curate"), default=-1)
    if last >= 0 or path.exists():
        curated = cbr.load(path)
        assert len(curated.cases) == 2, "half a plan was kept"
        curated.restore(curated.archive.ids)
        check_kept(curated, _retained(sent[: last + 1]))


def _file_to_crash(folder: Path) -> tuple[Path, float]:
    """A new model with SECRETS in its archive, and the seconds that a commit takes at present."""
    for each in folder.iterdir():
        each.unlink()
    path = start_file(folder)
    with cbr.connect(path) as engine, engine.transaction():
        engine.remove([engine.retain({"note": secret}, "a") for secret in SECRETS])
        start = time.perf_counter()
    return path, time.perf_counter() - start


def kills(folder: Path, count: int = 10_000) -> str:
    rng = random.Random(0)
    # The writers are forked from here, and so find the modules and kernels loaded.
    path, _ = _file_to_crash(folder)
    for writer in WRITERS:
        with cbr.connect(path) as engine:
            _write(writer, engine, path, 1)
    cut_short: Counter[str] = Counter()
    changes = 0
    for first in range(0, count, len(WRITERS)):
        path, seconds = _file_to_crash(folder)
        sent = []
        for turn, writer in enumerate(rng.sample(WRITERS, len(WRITERS))[: count - first], first):
            # Up to three commits long, so that many kills come after a change has returned.
            new = _crashed(path, writer, turn * 10_000, seconds * rng.uniform(0.01, 3))
            sent += new
            cut_short[writer] += not new
            if writer == "purge" and new:
                assert SECRETS[0].encode() not in path.read_bytes(), "a value was left"
        # Only at the end, so that each writer meets the file as the last crash left it.
        _check_sent(path, sent)
        _check_curated(_curated(path), sent)
        changes += len(sent)
    return (
        f"{count} kills: the files opened each time, with all {changes} acknowledged changes. "
        f"{cut_short.total()} cut the first write short: {dict(cut_short)}"
    )


def _upgrade(path: Path, pipe: Connection) -> None:
    engine, start = cbr.connect(path), time.perf_counter()
    pipe.send(None)
    engine.retain({"length": 1}, "new")
    pipe.send(time.perf_counter() - start)
    time.sleep(60)


def upgrades(folder: Path, count: int = 500) -> str:
    """Kill the first change to a file of format 1."""
    rng, before, path = random.Random(0), cbr.load(FORMAT_1), folder / "old.cbr"
    upgraded, cut_short, span = 0, 0, 0.02
    for _ in range(count):
        shutil.copy(FORMAT_1, path)
        took = _killed(_upgrade, (path,), rng.uniform(0, span))
        span = 1.5 * took[0] if took else 1.2 * span
        cut_short += os.path.exists(f"{path}-journal")
        after = cbr.load(path)
        with closing(sqlite3.connect(path)) as connection:
            (version,) = connection.execute("PRAGMA user_version").fetchone()
        if version == 1:
            assert not took and path.read_bytes() == FORMAT_1.read_bytes()
        else:
            assert version == cbr.storage.FORMAT and after.history[:-1] == before.history
            assert after.cases.rows()[:-1] == before.cases.rows()
            assert after.archive.rows() == before.archive.rows()
            upgraded += 1
    return (
        f"{count} kills of an upgrade, {cut_short} inside its commit: {upgraded} files were "
        "upgraded whole, and the rest were as before to the byte"
    )


@contextmanager
def size_limit(size: int) -> Iterator[None]:
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def disk(folder: Path, count: int = 100) -> str:
    path, rng, xs = start_file(folder), random.Random(0), itertools.count()
    acknowledged: dict[Any, int] = {}
    with cbr.connect(path) as engine:
        for turn in range(count):
            room = rng.randrange(20_000) if turn % 3 else -rng.randrange(path.stat().st_size)
            with size_limit(path.stat().st_size + room):
                for x in itertools.islice(xs, 1000):
                    before = path.read_bytes()
                    try:
                        acknowledged[engine.retain(case(x))] = x
                    except StorageError:
                        break
                else:
                    raise AssertionError("the limit never stopped a write")
                assert engine.cases.ids == check_kept(cbr.load(path), acknowledged).ids
                assert engine.cases.ids[2:] == list(acknowledged)
                assert path.read_bytes() == before
            assert os.listdir(folder) == [path.name]
    return f"{count} full disks: the file was unchanged each time, with {len(acknowledged)} cases"


def _retain_many(job: tuple[Path, range]) -> list[tuple[Any, int, float]]:
    path, xs = job
    done = []
    with cbr.connect(path) as engine:
        for x in xs:
            start = time.perf_counter()
            done.append((engine.retain(case(x)), x, time.perf_counter() - start))
    return done


def crowd(folder: Path, count: int = 300) -> str:
    path = start_file(folder)
    with cbr.connect(path) as reader, FORK.Pool(4) as pool:
        jobs = [(path, range(first, 4 * count, 4)) for first in range(4)]
        running, sizes = pool.map_async(_retain_many, jobs, chunksize=1), []
        while not running.ready():
            sizes.append(len(reader.cases))
            running.wait(0.05)
        ids, xs, waits = zip(*itertools.chain(*running.get()), strict=True)
        assert sizes == sorted(sizes)
        assert sorted(ids) == list(range(2, 2 + 4 * count))
        stored = check_kept(cbr.load(path), dict(zip(ids, xs, strict=True)))
        assert reader.cases.ids == stored.ids
    return f"4 processes retained {len(ids)} cases and lost none; longest wait {max(waits):.2f} s"


def _timed(label: str, work: Callable[[], Any], repeats: int = 1) -> str:
    wall, cpu = time.perf_counter(), time.process_time()
    for _ in range(repeats):
        work()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    return f"  {label:<32}{wall / repeats * 1e3:10.2f} ms{cpu / repeats * 1e3:10.2f} ms of CPU"


def size(folder: Path, count: int = 1_000_000) -> str:
    rng, path = np.random.default_rng(0), folder / "model.cbr"
    table: dict[str, Any] = {f"x{j}": rng.random(count) for j in range(8)}
    table |= {name: rng.choice(list("abcde"), count) for name in ("c0", "c1", "y")}
    engine = cbr.Engine(cbr.CaseBase.from_table(table, "y"))
    row = engine.cases.take(np.array([0])).rows()[0]
    lines = [
        _timed("first save, with calibration", lambda: cbr.save(engine, path)),
        _timed("save", lambda: cbr.save(engine, folder / "other.cbr")),
        _timed("save over a model", lambda: cbr.save(engine, path)),
        _timed("load", lambda: cbr.load(path)),
    ]
    with cbr.connect(path) as writer, cbr.connect(path) as reader:
        lines += [
            _timed("retain", lambda: writer.retain(row), 200),
            _timed("see those 200 from another", lambda: reader.cases),
            _timed("see that nothing changed", lambda: reader.cases, 1000),
            _timed("purge", lambda: writer.purge(5)),
        ]
    heading = f"{count:,} cases of 11 columns, {path.stat().st_size / 1e6:.0f} MB"
    return "\n".join([heading, *lines])


def main() -> None:
    runs = {run.__name__: run for run in (kills, upgrades, disk, crowd, size)}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("run", nargs="?", choices=list(runs))
    chosen = parser.parse_args().run
    for name in [chosen] if chosen else runs:
        with tempfile.TemporaryDirectory() as folder:
            print(runs[name](Path(folder)))
            # Under a limit on file size, a write to redirected output would fail.
            sys.stdout.flush()


if __name__ == "__main__":
    main()
