"""Make the model files that every later release must open with the same answers.

    python tests/storage/make_fixtures.py           # add what is missing
    python tests/storage/make_fixtures.py --anew    # only for a format that is not yet released

The data are made up.
"""

import argparse
import datetime as dt
import json
import random
import sqlite3
from contextlib import closing
from pathlib import Path

import cbr
from cbr import codec, registry
from cbr.similarity import Composite
from cbr.storage import FORMAT

FIXTURES = Path(__file__).parent / "fixtures"
WOODS = ["oak", "elm", "fir", "pine"]
GRADES = ["low", "mid", "high"]
WORDS = ["dry", "knotty", "split", "planed", "rough", "oiled"]
COLUMNS = {
    "length": lambda rng: round(rng.uniform(0, 20), 2),
    "wood": lambda rng: rng.choice(WOODS),
    "grade": lambda rng: rng.choice(GRADES),
    "sawn": lambda rng: dt.datetime(2020, 1, 1) + dt.timedelta(days=rng.randrange(400)),
    "treated": lambda rng: rng.random() < 0.5,
    "note": lambda rng: " ".join(rng.sample(WORDS, 3)),
    "marks": lambda rng: set(rng.sample(WORDS, 2)),
    "grain": lambda rng: [round(rng.random(), 2) for _ in range(3)],
}
KINDS = {"grade": GRADES, "note": "text", "wood": "category"}
PLAIN = {name: name for name in ("length", "wood", "grade", "sawn", "treated")}

# The column and the arguments of each local measure. Any other compares lengths by its defaults.
LOCALS = {
    "step": ("length", {"tolerance": 3}),
    "sides": ("length", {"left": "linear", "right": "exponential"}),
    "cyclic": ("length", {"period": 24}),
    "date": ("sawn", {}),
    "equality": ("wood", {}),
    "ordinal": ("grade", {}),
    "table": ("wood", {"scores": {"oak": {"elm": 0.7}, "fir": {"pine": 0.9}}}),
    "taxonomy": ("wood", {"tree": {"tree": {"broadleaf": WOODS[:2], "conifer": WOODS[2:]}}}),
    "string": ("note", {}),
    "tfidf": ("note", {}),
    "jaccard": ("marks", {}),
    "tversky": ("marks", {"alpha": 0.8, "beta": 0.1}),
    "cosine": ("grain", {}),
}
ARGUMENTS = {
    "composite": {"measures": {"length": "linear", "wood": "equality"}, "aggregate": "mean"},
    "staged": {"measure": "k-prototypes", "size": 12},
    "snn": {"hidden": 4, "twins": 2},
    **{
        name: {"trees": 8}
        for name in ("forest", "unsupervised-forest", "unsupervised-extra-trees", "mass")
    },
}


def situations(columns, count, seed):
    rng = random.Random(seed)
    rows = [{name: COLUMNS[source](rng) for name, source in columns.items()} for _ in range(count)]
    rows[1][next(iter(columns))] = None
    return rows


def cases_of(columns, *, numeric=False):
    rows = situations(columns, 36, seed=0)
    for number, row in enumerate(rows):
        worth = (row.get("length") or 0) + 6 * (row.get("wood") == "oak") + number % 5
        row["y"] = round(worth, 2) if numeric else ["burn", "fence", "floor"][int(worth / 6) % 3]
    kinds = {name: KINDS[source] for name, source in columns.items() if source in KINDS}
    return cbr.CaseBase.from_table(rows, "y", kinds=kinds)


def answers(engine, queries):
    return {
        "predictions": engine.predict(queries).tolist(),
        "probabilities": engine.probabilities(queries).to_numpy().round(9).tolist(),
        "similarities": engine.similarities(queries).to_numpy()[:, :6].round(9).tolist(),
        "ids": engine.cases.ids,
        "archive": engine.archive.ids,
        "history": [event.action for event in engine.history],
    }


def plugins_in(path):
    """The kind and name of each plugin that a model file names."""
    found = set()

    def note(item):
        if item.keys() == {"kind", "name", "args", "state"}:
            found.add((item["kind"], item["name"]))
        return item

    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as connection:
        (data,) = connection.execute("SELECT data FROM records WHERE name = 'model'").fetchone()
    json.loads(data, object_hook=note)
    return found


def uncovered(kind, folder):
    covered = set().union(*map(plugins_in, folder.glob("**/*.cbr")))
    return [name for name in registry.BUILT_IN[kind] if (kind, name) not in covered]


def write(path, columns, *, numeric=False, changes=None, **options):
    if path.exists():
        return
    engine = cbr.Engine(cases_of(columns, numeric=numeric), **{"k": 9} | options)
    queries = situations(columns, 4, seed=1)
    cbr.save(engine, path)
    if changes:
        changes(engine)
        with cbr.connect(path) as live:
            changes(live)
    expected = answers(engine, queries)
    text = json.dumps({"queries": codec.encode(queries), "answers": expected})
    path.with_suffix(".json").write_text(text + "\n")
    print(path.name, path.stat().st_size)


def every_change(engine):
    """The purge writes a snapshot with a history, and the rest stay as records after it."""
    engine.revise(0, "floor")
    engine.remove([1, 2])
    engine.purge(3)
    engine.retain({"length": 4.5, "wood": "yew", "sawn": "2021-03-04 05:06"}, "bow", id="új")
    engine.revise(4, "bow")
    engine.remove([5, 6])
    engine.restore([1, 6])


def make(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name in registry.BUILT_IN["similarity"]:
        measure = cbr.create("similarity", name, **ARGUMENTS.get(name, {}))
        write(folder / f"{name}.cbr", PLAIN, similarity=measure)
    write(folder / "changes.cbr", PLAIN, changes=every_change)
    write(folder / "vote.cbr", PLAIN, reuse="vote", retain="when-wrong")
    options = {"reuse": "kernel", "adapt": "differences", "retain": "small-margin"}
    write(folder / "numbers.cbr", PLAIN, numeric=True, **options)
    trees = cbr.create("similarity", "forest", **ARGUMENTS["forest"])
    write(folder / "forest-numbers.cbr", PLAIN, numeric=True, similarity=trees)

    measures, columns = {}, {}
    for name in uncovered("local", folder):
        columns[name], arguments = LOCALS.get(name, ("length", {}))
        measures[name] = cbr.create("local", name, **arguments)
    if measures:
        number = len(list(folder.glob("locals-*.cbr"))) + 1
        write(folder / f"locals-{number}.cbr", columns, similarity=Composite(measures))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--anew", action="store_true", help="replace the current format's files")
    current = FIXTURES / f"format-{FORMAT}"
    for old in current.glob("*") if parser.parse_args().anew else ():
        old.unlink()
    make(current)
