"""The names and arguments that the manual shows in prose and tables, and that no example uses."""

import copy
import pickle
from operator import attrgetter

import dask.dataframe as dd
import numpy as np
import pandas as pd

import cbr
from cbr import evaluation, learning, maintenance, readers, similarity
from cbr.similarity import local


def has(value, names):
    attrgetter(*names.split())(value)


def holds(table, names):
    assert not [name for name in names.split() if name not in table], (names, table)


rng = np.random.default_rng(0)
table = pd.DataFrame(rng.uniform(1, 9, (60, 2)), columns=["a", "b"])
table["wood"] = rng.choice(["oak", "elm"], 60)
table["dry"] = rng.random(60) < 0.5
table["note"] = rng.choice(["dry and split", "planed and oiled"], 60)
table["lot"] = table.index // 2
table["y"] = np.where(table.a > 5, "beam", "peg")
cases = cbr.CaseBase.from_table(table, "y", ignore=["lot"], kinds={"note": "text"})
numbers = cbr.CaseBase.from_table(table[["a", "b"]], "b")
plane = cbr.CaseBase.from_table(table[["a", "b", "y"]], "y")
X, y = table[["a", "b"]], table["y"]
query = {"a": 3, "wood": "oak"}

# The cycle, trust and changes.
stakes = {"costs": {("beam", "peg"): 3}, "class_weights": "balanced", "floor": 2}
engine = cbr.Engine(cases, group="lot", abstain=0.1, min_familiarity=0.01, **stakes)
cbr.fit(cases, time="lot", class_weights={"beam": 2}, max_cases=9, method="random", random_state=1)
trials = cbr.fit(plane, "auto", opaque="never").trials
assert any("reason" in trial for trial in trials)
for call in ("predict", "solutions", "energies", "probabilities", "similarities", "retrieve_many"):
    getattr(engine, call)([query], where={"note": cbr.Contains("dry")}, weights={"a": 2})
solution = engine.solve(query, where={"wood": ["oak", None]}, weights={"a": 2})
has(solution, "margin weights has_evidence baseline contributions")
solution.outcome_set()
solution.to_dict(explain=True)
solution.matches[0].to_dict()
engine.configure(costs=None, class_weights=None, reuse="vote", retain="small-margin")
engine.refit()
for kind in ("number", "category", "boolean", "date", "text", "object", ["low", "high"]):
    copy.deepcopy(engine).add_column("new", kind)
pickle.loads(pickle.dumps(engine)).predict([query])
cbr.Engine(cbr.CaseBase.from_table([], outcome="y", kinds={"a": "number", "y": "category"}))
for policy in ("always", "when-wrong", cbr.cycle.WhenWrong(tolerance=0.25), cbr.cycle.SmallMargin(margin=0.5), lambda engine, case: True):
    cbr.Engine(plane, retain=policy).retain({"a": 1, "b": 1}, "beam")
for energy in ("coat", cbr.energy.CoAT(argmin=True, temperature=1), cbr.energy.Kernel(bandwidth=1, temperature=1), cbr.energy.Vote(weighted=True, temperature=1)):
    cbr.Engine(numbers, reuse=energy).solve({"a": 3}).interval()
has(cbr, "CBRWarning storage.FORMAT Match Solution")
for error in (cbr.UnknownId, cbr.DuplicateId, cbr.errors.StorageError):
    assert issubclass(error, cbr.CBRError)

# scikit-learn.
shared = {"similarity": "gower", "reuse": "kernel", "kinds": {"a": "number"}, "random_state": 0}
classifier = cbr.CaseBasedClassifier(k=5, min_familiarity=0.01, **shared, **stakes).fit(X, y)
classifier.outcome_sets(X, level=0.9)
classifier.familiarity(X)
regressor = cbr.CaseBasedRegressor(k=5, max_cases=30, adapt="differences", **shared).fit(X, table.b)
regressor.intervals(X, level=0.9)
has(regressor, "engine_.cases")
cbr.CaseSelector(method="random", class_weights="balanced", floor=2, outcome="category", **shared).fit_resample(X, y)
cbr.CaseSelector(tolerance=0.1, outcome="number")
clustering = cbr.SimilarityClustering(2, similarity="gower", constraints="hard", representatives="medoids", penalty=0.001, init="random", n_init=2, kinds={"a": "number"})
has(clustering.fit(X, must_link=[(0, 1)]), "labels_ representatives_ similarity_")

# Similarities.
for measure in (
    similarity.Gower({"a": 2}, asymmetric=["dry"], missing=0.5, by_content=False),
    similarity.KPrototypes(2, squared=False, standardize=True),
    similarity.Euclidean(standardize=True),
    similarity.Staged("euclidean", first="gower", size=30),
    *(similarity.Composite({"a": "linear"}, {"a": 2}, how, missing=0.5) for how in ("mean", "euclidean", "geometric", "min", "max")),
):
    cbr.Engine(cases, measure).retrieve(query)
for name in "k-prototypes weights forest snn neural-local unsupervised-forest unsupervised-extra-trees mass text".split():
    cbr.create("similarity", name)
learning.Forest(trees=8, verdicts=0, random_state=1)
learning.SNN(hidden=4, twins=2).fit_pairs(plane, [(0, 1)], [(0, 2)], outcomes=False)
learning.NeuralLocal(hidden=4, twins=2)
learning.UnsupervisedForest(trees=8)
learning.UnsupervisedExtraTrees(trees=8, smoothing=0.1)
learning.Mass(trees=8)
learning.Text(resemblance=0.6)
learning.Linear(dimensions=2)
for loss in ("neighbourhood", "energy", "triplet", "hard-triplet", "contrastive"):
    learning.Weights(loss=loss, measures={"note": "bm25"})
additive = learning.Additive(pairs=0, resemblance=0.5, monotone={"a": "increasing"}, fixed={"a": 1})
has(cbr.Engine(numbers, additive).similarity, "interactions logarithmic")

for name, first in {"Linear": "span", "Polynomial": "span", "Exponential": "half", "Sigmoid": "half", "Step": "tolerance", "Date": "days"}.items():
    getattr(local, name)(3, prefer="less")
    cbr.create("local", name.lower(), **{first: 3})
for name, arguments in {
    "Polynomial": {"degree": 3},
    "Sigmoid": {"steepness": 4},
    "Ordinal": {"levels": ["low", "high"], "prefer": "more"},
    "Cyclic": {"period": 24},
    "Sides": {"left": 1, "right": "linear"},
    "Equality": {},
    "Table": {"scores": {"oak": {"elm": 0.5}}, "symmetric": False, "default": 0.1},
    "Taxonomy": {"tree": [["tree", "oak"]], "method": "path"},
    "String": {"method": "jaro-winkler", "ignore_case": False},
    "Text": {},
    "BM25": {"k1": 1.2, "b": 0.75},
    "TfIdf": {},
    "Jaccard": {"separator": ","},
    "Record": {},
    "Tversky": {"alpha": 0.8, "beta": 0.1, "separator": ","},
    "Distance": {"span": 2},
    "Cosine": {"signed": True},
}.items():
    getattr(local, name)(**arguments)
    cbr.create("local", name.lower(), **arguments)
for method in ("levenshtein", "damerau-levenshtein", "indel", "jaro"):
    local.String(method)
has(local, "Taxonomy.read")

# Evaluation and curation.
engine = cbr.Engine(plane, reuse="kernel", k=5)
found = evaluation.cross_validate(cbr.fit, cases, folds=2, time="lot")
holds(found.metrics, "accuracy balanced_accuracy auc precision recall confusion calibration calibration_error expected_cost answered abstention")
holds(evaluation.holdout(cbr.Engine(numbers), numbers).metrics, "mae rmse r2 coverage width calibration")
holds(evaluation.rank_metrics(engine, plane, k=3).index, "recall hit_rate mrr ndcg")
evaluation.score(engine, plane)
maintenance.influence(engine, reference=plane, margin=1)
maintenance.influence(engine, reconsider=True)
found = maintenance.audit(engine, reconsider=True)
holds(found.cases, "outcome influence role suspicion helps harms")
holds(found.suspects, "likelier neighbours")
holds(maintenance.competence_graph(engine).nodes[0], "outcome coverage reachability group")
plan = maintenance.select(engine, max_cases=9, reference=plane, loss="hinge", margin=1, class_weights="balanced", floor=2, k=3, start=[], random_state=1)
maintenance.select(engine, 9, start=plan, loss="mce")
maintenance.select(engine, tolerance=0.1, method="random")
for method in "backward published k-medoids cnn relative-cover enn icf drop3".split():
    plan = maintenance.select(engine, 9, method=method)
has(plan, "curve")
has(maintenance.validate(engine, plan), "metrics")
has(maintenance.validate(engine), "metrics")
maintenance.mark(engine, 3, "banned")
assert list(maintenance.marked(engine, "banned")) == [3]
maintenance.unmark(engine, 3, "banned")
cbr.plot.energy_map(engine, attributes=["a", "b"], resolution=5, ax=None)
base = cbr.dask.PartitionedBase(dd.from_pandas(table[["a", "b", "y"]], npartitions=2), "y", similarity="gower")
has(base, "kinds similarity")
base.retrieve([{"a": 3}], 2, where={"y": "peg"}, weights={"a": 2})
base.curate(max_cases=9, reuse="kernel", method="random")

# Files and plugins.
readers.write_table("wood.xlsx", table)
cbr.read_cases("wood.xlsx", "y", format="excel", sheet=1, ignore=["lot"], kinds={"wood": "category"})
X.to_csv("bare.csv", header=False, index=False)
cbr.read_cases("bare.csv", format="csv", separator=",", decimal=".", encoding="cp1250", header=False, names=["a", "b"], dates="dmy", missing=["-999"])
has(readers, "CsvWriter output_format replacing check_distinct")
cbr.testing.check_energy("kernel", plane)
cbr.testing.check_retain("when-wrong", plane)
cbr.testing.check_selection("random", plane)


@cbr.register("energy", "nearest")
def nearest(neighbourhood, candidates):
    has(neighbourhood, "ids similarities pairs weights")
    return [float(each != neighbourhood.outcomes[0]) for each in candidates]


@cbr.register("selection", "first")
def first(engine, size, random_state):
    return engine.cases.ids[:size]


cbr.register("adapt", "same")(lambda query, case: case["b"])
cbr.register("revise", "same")(lambda query, solution: solution.outcome)
cbr.register("retain", "all")(lambda engine, case: True)
cbr.Engine(plane, reuse="nearest", k=3).solve({"a": 3})
cbr.save(cbr.fit(numbers, max_cases=9, method="first", adapt="same", revise="same", retain="all"), "plugins.cbr")
print(cbr.load("plugins.cbr").solve({"a": 3}).outcome)
