"""Make the model files that every later release must open with the same answers.

    python tests/storage/make_fixtures.py

It adds those that are missing. The releases themselves wrote `format-1` and `format-2`, by this
script. The data are made up.
"""

import copy
import datetime as dt
import json
import random
import sqlite3
import warnings
from contextlib import closing
from pathlib import Path

import cbr
from cbr import codec, registry
from cbr.learning import Additive
from cbr.maintenance import Budget, mark, marked, select, unmark
from cbr.similarity import Composite, Gower, local, read_toml, to_toml
from cbr.storage import FORMAT

FIXTURES = Path(__file__).parent / "fixtures"
WOODS = ["oak", "elm", "fir", "pine"]
GRADES = ["low", "mid", "high"]
WORDS = ["dry", "knotty", "split", "planed", "rough", "oiled"]
COLUMNS = {
    "length": lambda rng: round(rng.uniform(0, 20), 2),
    "mill": lambda rng: rng.randrange(60),
    "wood": lambda rng: rng.choice(WOODS),
    "grade": lambda rng: rng.choice(GRADES),
    "sawn": lambda rng: dt.datetime(2020, 1, 1) + dt.timedelta(days=rng.randrange(400)),
    "treated": lambda rng: rng.random() < 0.5,
    "note": lambda rng: " ".join(rng.sample(WORDS, 3)),
    "marks": lambda rng: set(rng.sample(WORDS, 2)),
    "drying": lambda rng: dt.timedelta(hours=rng.randrange(900)),
    "felled": lambda rng: dt.time(rng.randrange(24), rng.randrange(60)),
    "grain": lambda rng: [round(rng.random(), 2) for _ in range(3)],
}
KINDS = {"grade": GRADES, "note": "text", "wood": "category"}
FEW = {name: name for name in ("length", "wood", "treated")}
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
    "distance": ("grain", {}),
    "text": ("note", {}),
    "bm25": ("note", {}),
    "record": ("note", {}),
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
# By its key, each case that `edited.cbr` has a receipt for.
RECEIPTS = {"before": ({"length": 4.5, "wood": "yew"}, "bow"), "after": ({"knots": 3}, "burn")}
TYPED = """\
aggregate = "euclidean"

[attributes]
grade = "ordinal"
length = { measure = "sides", left = { measure = "exponential", half = 3 }, right = 0.9 }

[attributes.timber]
aggregate = "min"
weight = 2
attributes = { wood = "equality", sawn = { measure = "date", days = 500 } }

[first]
similarity = "gower"
size = 30
"""


@cbr.register("local", "fixture-initial")
class Initial:
    """A plugin with an argument and a fitted state."""

    def __init__(self, near=0.5):
        self.near, self.count = near, 0

    def __repr__(self):
        return f"Initial(near={self.near})"

    def fit(self, values):
        self.count = len(set(values))

    def get_state(self):
        return {"count": self.count}

    def set_state(self, state):
        self.count = state["count"]

    def __call__(self, query_value, case_value):
        return 1.0 if query_value[0] == case_value[0] else self.near / self.count


@cbr.register("local", "fixture-vowels")
class Vowels(local.Cosine):
    """A plugin whose vectors are stored with the cases."""

    stored_as = "vowels"

    def embed(self, values):
        return [[value.count(vowel) for vowel in "aeiouy"] for value in values]


@cbr.register("revise", "fixture-at-least")
def at_least(query, solution, least=0):
    return max(solution.outcome, least)


@cbr.register("adapt", "fixture-by-length")
def by_length(query, case):
    known = query.get("length") and case["length"]
    return case["y"] + query["length"] - case["length"] if known else case["y"]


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


def sales(outcome="y", **options):
    """Cases with string ids, a lot and a day that are not compared, and several outcomes."""
    rows = situations(FEW, 48, seed=0)
    for number, row in enumerate(rows):
        worth = (row["length"] or 0) + 6 * (row["wood"] == "oak") + number % 3
        use = ["burn", "fence", "floor"][min(int(worth / 9), 2)]
        outcomes = {"y": use, "price": round(worth, 2), "advice": f"{use} the {row['wood']} now"}
        row |= {"ref": f"s{number}", "lot": number // 3, "day": dt.date(2020, 1 + number // 4, 1)}
        row |= {name: outcomes[name] for name in outcomes if name in outcome}
    return cbr.CaseBase.from_table(rows, outcome, id="ref", ignore=["lot", "day"], **options)


def answers(engine, queries):
    if engine.cases.schema.outcome is None:
        return {"similarities": engine.similarities(queries).to_numpy().round(9).tolist()}
    return {
        "predictions": engine.predict(queries).tolist(),
        "probabilities": engine.probabilities(queries).to_numpy().round(9).tolist(),
        "similarities": engine.similarities(queries).to_numpy()[:, :6].round(9).tolist(),
    }


def track_record(engine):
    columns = ["cases", "error", "constant_error", "coverage", "unfamiliar"]
    return engine.track_record(4)[columns].fillna(-1).to_numpy(float).tolist()


def trust(engine, queries):
    """How far to trust the answers. Once this is asked, a model file stores what it rests on."""
    with warnings.catch_warnings(action="ignore", category=cbr.CBRWarning):  # of a missing archive
        found = {"familiarity": engine.familiarity(queries).tolist()}
    kind = engine.cases.schema.outcome.kind
    if kind == "number":
        found["intervals"] = engine.intervals(queries, level=0.8).to_numpy().tolist()
    elif kind == "category":
        found["outcome_sets"] = list(map(sorted, engine.outcome_sets(queries, level=0.95)))
    return found


def settings(engine):
    """The history of `configure` tells what each setting was."""
    unset = "adapt revise outcome_similarity abstain min_familiarity costs class_weights group time"
    changed = copy.deepcopy(engine)
    with warnings.catch_warnings(action="ignore", category=cbr.CBRWarning):  # of a missing archive
        changed.configure(**dict.fromkeys(unset.split()), retain="always", floor=1, random_state=0)
    found = {
        **changed.history[-1].detail["from"],
        "trials": engine.trials,
        **{name: list(marked(engine, name)) for name in ("pinned", "banned", "confirmed")},
    }
    return codec.encode(found)


def contents(engine):
    """What a user stored, as JSON."""
    cases = engine.cases
    found = {
        "ids": cases.ids,
        "kinds": cases.kinds,
        "cases": cases.rows(),
        "archive": {id: engine.archive[id] for id in engine.archive},
        "status": cbr.storage.export(engine)["status"],
        "history": [[*event[:2], list(event.ids), dict(event.detail)] for event in engine.history],
        "k": engine.k,
    }
    return codec.encode(found)


def is_untied(engine, query):
    """Whether the k-th match stands clear of the next, so that the k cases are not in doubt."""
    if engine.k is None or engine.k >= len(engine.cases):
        return True
    last, beyond = engine.retrieve(query, k=engine.k + 1)[-2:]
    return last.similarity > beyond.similarity * (1 + 1e-9)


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


def uncovered(kind):
    covered = set().union(*map(plugins_in, FIXTURES.glob("*/*.cbr")))
    return [name for name in registry.BUILT_IN[kind] if (kind, name) not in covered]


def is_there(path):
    """In this format or an earlier one."""
    return any(FIXTURES.glob(f"*/{path.name}"))


def write(path, columns, *, numeric=False, changes=None, **options):
    if not is_there(path):
        engine = cbr.Engine(cases_of(columns, numeric=numeric), **{"k": 9} | options)
        store(path, engine, columns, changes=changes)


def write_fit(path, cases, *, changes=None, calibrated=False, archive=True, **options):
    if not is_there(path):
        engine = cbr.fit(cases, **options)
        store(path, engine, FEW, changes=changes, calibrated=calibrated, archive=archive)


def store(path, engine, columns, *, changes=None, calibrated=False, archive=True):
    """The model, and beside it what it holds and answers."""
    queries = situations(columns, 12, seed=1)
    queries = [query for query in queries if any(x is not None for x in query.values())]
    if calibrated:
        trust(engine, queries)
    cbr.save(engine, path, archive=archive)
    if changes:
        with cbr.connect(path) as live:
            changes(live)
    engine = cbr.load(path)
    expected = {
        "queries": codec.encode(queries),
        "untied": [is_untied(engine, query) for query in queries],
        "answers": answers(engine, queries),
        "contents": contents(engine),
        "settings": settings(engine),
    }
    if calibrated:
        expected["trust"] = trust(engine, queries)
    if len(engine.track_record()):
        expected["track_record"] = track_record(engine)
    path.with_suffix(".json").write_text(json.dumps(expected) + "\n")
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


def over_budget(engine):
    engine.remove(0)
    for number, case in enumerate(situations(PLAIN, 4, seed=2)):
        engine.retain(case, ["burn", "fence"][number % 2])


def marking(engine):
    mark(engine, ["s0", "s1", "s2"], "pinned")
    mark(engine, ["s2", "s3"], "banned")
    mark(engine, ["s4", "s5"], "confirmed")
    unmark(engine, "s5", "confirmed")


def editing(engine):
    """Each kind twice: the new column and settings write a snapshot, and the rest follow it."""
    engine.retain(*RECEIPTS["before"], id="before", key="before")
    engine.update("s7", {"length": 3.5, "wood": None})
    mark(engine, "s8", "pinned")
    engine.add_column("knots", "number", values={"s0": 2, "s1": 5})
    engine.configure(k=7, abstain=0.4)
    engine.retain(*RECEIPTS["after"], id="after", key="after")
    engine.update("s9", {"knots": 1, "wood": "yew", "lot": 99})
    marking(engine)


def correcting(engine):
    """Two queries whose outcomes go against the other cases: one before a refit, one after."""
    first, second = situations(FEW, 12, seed=1)[2:4]
    numeric = engine.cases.schema.outcome.kind == "number"
    engine.retain(first, 40.0 if numeric else "bow", id="first", confirmed=True)
    engine.refit()
    engine.retain(second, 1.0 if numeric else "bow", id="second", confirmed=True)


def streaming(engine):
    """Enough cases to learn again, and for the track record to give the bounds. They drift."""
    name = engine.cases.schema.outcome.name
    for number, case in enumerate(situations(FEW, 150, seed=2)):
        worth = (case["length"] or 0) + 6 * (case["wood"] == "oak") + number % 3 + number / 10
        outcomes = {"y": ["burn", "fence", "floor"][min(int(worth / 12), 2)], "price": worth}
        day = dt.date(2021, 1, 1) + dt.timedelta(days=number)
        engine.retain(case | {"day": day}, outcomes[name], id=f"later{number}")


def write_defaults(folder):
    """The default model, whose curves adapt its precedents."""
    variants = {
        "": {},
        "-curated": {"max_cases": 12},
        "-curated-bare": {"max_cases": 12, "archive": False},
        "-corrected": {"changes": correcting},
        "-stream": {"time": "day", "changes": streaming},
    }
    for name, cases in {"default": sales(), "default-numbers": sales("price")}.items():
        for variant, options in variants.items():
            write_fit(folder / f"{name}{variant}.cbr", cases, calibrated=True, **options)


def write_label(path):
    """A number that is a label. Some of the queries have one that no case has."""
    if not is_there(path):
        columns = {"length": "length", "mill": "mill"}
        rows = [row for row in situations(columns, 400, seed=0) if row["mill"] % 4]
        for row in rows:
            row["y"] = (row["length"] or 0) + random.Random(row["mill"]).uniform(0, 30)
        engine = cbr.fit(cbr.CaseBase.from_table(rows, "y"), max_cases=20)
        assert engine.solve({"length": 1, "mill": 8}).novelties
        store(path, engine, columns, calibrated=True)


def write_second_plan(path):
    """A plan with pins, bans and a curve, over the pruned cases too, and the model it leaves."""
    if is_there(path):
        return
    model = path.with_suffix(".cbr")
    write_fit(model, sales(), similarity="gower", reuse="kernel", max_cases=20, changes=marking)
    plan = select(cbr.load(model), 12, keep=["s6"], drop=["s7"], reconsider=True)
    assert len(plan.curve)
    plan.write(path)
    store(path.with_name(f"{path.stem}-planned.cbr"), cbr.load(model), FEW, changes=plan.apply)


def write_fits(folder):
    """All that a fit can be asked for, and all that a person can enter afterwards."""
    classes = sales()
    numbers = sales("price")
    costs = {"costs": {("floor", "burn"): 15, ("fence", "burn"): 6}, "class_weights": {"floor": 4}}
    additive = {"similarity": "additive", "max_cases": 12, "calibrated": True}
    steered = Additive(monotone={"length": "increasing"}, exclude=["treated"])
    fits = {
        "costs": (classes, costs | {"max_cases": 12, "floor": 3, "calibrated": True}),
        "balanced": (classes, {"class_weights": "balanced", "k": None, "min_familiarity": 0.2}),
        "group": (classes, {"group": "lot", "random_state": 3, "calibrated": True}),
        "time": (numbers, {"time": "day", "calibrated": True}),
        "edited": (classes, {"changes": editing}),
        "advice": (sales("advice", kinds={"advice": "text"}), {"calibrated": True}),
        "records": (
            sales(["advice", "price"], kinds={"advice": "text"}),
            {"outcome_similarity": local.Record(weights={"price": 3})},
        ),
        "differences": (numbers, {"adapt": "differences", "max_cases": 20, "calibrated": True}),
        "curated": (classes, additive),
        "curated-bare": (classes, additive | {"archive": False}),
        "curated-numbers": (numbers, additive | {"similarity": steered}),
        "curated-numbers-bare": (numbers, additive | {"archive": False}),
        "auto": (classes, {"similarity": "auto", "reuse": "auto", "max_cases": 12}),
        "learnt-composite": (
            classes,
            {"similarity": Composite({"length": "linear", "wood": "equality"}, learn=True)},
        ),
    }
    for name, (cases, options) in fits.items():
        write_fit(folder / f"{name}.cbr", cases, **options)
    write_second_plan(folder / "marks.plan")
    hook = cbr.create("revise", "fixture-at-least", least=8)
    write(folder / "hooks.cbr", FEW, numeric=True, adapt=[by_length], revise=[hook])
    notes = {"length": "length", "note": "note"}
    write(folder / "vectors.cbr", notes, similarity=Gower(measures={"note": Vowels()}))
    if not is_there(path := folder / "retrieval.cbr"):
        store(path, cbr.Engine(cbr.CaseBase.from_table(situations(FEW, 9, seed=0))), FEW)
    if not is_there(path := folder / "started-empty.cbr"):
        kinds = {"length": "number", "wood": "category", "treated": "boolean", "y": "category"}
        engine = cbr.Engine(cbr.CaseBase.from_table([], "y", kinds=kinds), "additive")
        for case in situations(FEW, 4, seed=2):
            engine.retain(case, "burn")
        store(path, engine, FEW)


def write_plan(path):
    """A plan for `gower.cbr`, and that model as the plan leaves it."""
    if not is_there(path):
        plan = select(cbr.Engine(cases_of(PLAIN), k=9), 15, drop=[4])
        plan.write(path)
        write(path.with_name("planned.cbr"), PLAIN, changes=plan.apply)


def write_toml(path, columns, text):
    """A TOML model, and a model file with what it gave."""
    if not is_there(path):
        path.write_text(text)
        write(path.with_suffix(".cbr"), columns, similarity=read_toml(path))


def make(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name in registry.BUILT_IN["similarity"]:
        measure = cbr.create("similarity", name, **ARGUMENTS.get(name, {}))
        columns = PLAIN | {"note": "note"} if name == "text" else PLAIN
        write(folder / f"{name}.cbr", columns, similarity=measure)
    write(folder / "contents.cbr", {name: name for name in COLUMNS})
    write(folder / "changes.cbr", PLAIN, changes=every_change)
    write(folder / "vote.cbr", PLAIN, reuse="vote", retain="when-wrong")
    options = {"reuse": "kernel", "adapt": "differences", "retain": "small-margin"}
    write(folder / "numbers.cbr", PLAIN, numeric=True, **options)
    trees = cbr.create("similarity", "forest", **ARGUMENTS["forest"])
    write(folder / "forest-numbers.cbr", PLAIN, numeric=True, similarity=trees)
    write(folder / "budget.cbr", PLAIN, changes=over_budget, retain=Budget(30), abstain=0.2)
    plugged = Composite({"length": "linear", "wood": Initial(near=0.8)})
    write(folder / "plugin.cbr", PLAIN, similarity=plugged)
    write_plan(folder / "gower.plan")
    write_fits(folder)
    write_defaults(folder)
    write_label(folder / "default-label.cbr")
    every = {name: name for name in COLUMNS}
    write_toml(folder / "inferred.toml", every, to_toml(cases_of(every)))
    write_toml(folder / "typed.toml", PLAIN, TYPED)

    measures, columns = {}, {}
    for name in uncovered("local"):
        columns[name], arguments = LOCALS.get(name, ("length", {}))
        measures[name] = cbr.create("local", name, **arguments)
    if measures:
        write(folder / f"locals-{min(measures)}.cbr", columns, similarity=Composite(measures))


if __name__ == "__main__":
    make(FIXTURES / f"format-{FORMAT}")
