import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

import cbr
from cbr import evaluation
from cbr.cycle.answering.answers import Calibration
from cbr.cycle.tuning import References
from cbr.energy.inversion_table import InversionTable, LocalInversionTable
from cbr.energy.kernel_tables import MassTable, MeanTable
from cbr.energy.strategy import ProxyStrategy, Stage
from cbr.energy.tables import Objective, SolvingTable
from cbr.maintenance import select
from cbr.maintenance.selection.scoring import solver
from tests.maintenance.test_influence import problems
from tests.naive import coat
from tests.naive import competence as naive


def rings(size=400, seed=0, numeric=False):
    u, v = np.random.default_rng(seed).uniform(-1, 1, (2, size))
    y = np.hypot(u, v)
    y = y if numeric else np.where(y < 0.4, "core", "rim")
    return cbr.CaseBase.from_table({"u": u, "v": v, "y": y}, "y")


def small():
    table = {"key": [f"c{i}" for i in range(6)], "x": [0, 1, 2, 3, 8, 9], "y": list("aaaabb")}
    return cbr.Engine(cbr.CaseBase.from_table(table, "y", id="key"))


def moved(table, moves, size):
    for case in moves:
        table.move(case % size, -1 if table.chosen[case % size] else 1)
    kept = np.flatnonzero(table.chosen).tolist()
    for case in range(size):
        after = sorted(set(kept) ^ {case})
        yield after, table.losses(np.array([case]), -1 if case in kept else 1)[0]


MOVES = st.lists(st.integers(0, 99), min_size=1, max_size=12)
LOSSES = st.sampled_from(["hinge", "mce", "log"])


@given(problems(), MOVES, LOSSES)
def test_the_inversion_table_equals_the_definition(problem, moves, name):
    engine, cases, sigma_s = problem
    index = engine()._state.index
    objective = Objective(name, np.full(len(cases), 1 / len(cases)), margin=2)
    lead = naive.coat_hinge(sigma_s, {y for _, y in cases}, 1000)

    def loss(base, reference):
        gap = lead(base, reference) - 1000
        smooth = {"mce": 1 / (1 + math.exp(-gap)), "log": math.log1p(math.exp(gap))}
        return smooth.get(name, min(max(0, 2 + gap), 6))

    table = InversionTable(index, References.all_of(index), objective)
    for after, found in moved(table, moves, len(cases)):
        assert found == pytest.approx(-naive.competence(cases, after, loss), abs=1e-4)


@given(problems(), MOVES, LOSSES)
def test_the_mass_table_equals_the_definition(problem, moves, name):
    engine, cases, sigma_s = problem
    index = engine()._state.index

    def loss(base, reference):
        mass = {
            y: math.exp(-coat.kernel_energy(base, reference[0], y, sigma_s, 0.5)) for _, y in cases
        }
        own = mass.pop(reference[1])
        share = own / (own + sum(mass.values()) or 1)
        smooth = {"mce": 1 - share, "log": -math.log(0.9 * share + 0.1 / (len(mass) + 1))}
        gap = math.log(max(mass.values()) / own or 1e-9) if own else math.inf
        return smooth.get(name, min(max(0, 1 + gap), 3))

    objective = Objective(name, np.full(len(cases), 1 / len(cases)), bandwidth=0.5, smoothing=0.1)
    table = MassTable(index, References.all_of(index), objective)
    for after, found in moved(table, moves, len(cases)):
        if len(after) > 1:
            assert found == pytest.approx(-naive.competence(cases, after, loss), abs=1e-4)


@given(problems(), MOVES, st.sampled_from(["mce", "log"]), st.integers(1, 5))
def test_the_local_inversion_table_equals_the_definition(problem, moves, name, k):
    engine, cases, sigma_s = problem
    index, classes = engine()._state.index, len({y for _, y in cases})
    tilts = np.array([1, 3, 0.5])[:classes]

    def loss(base, reference):
        near = coat.retrieved(base, reference[0], sigma_s, k)
        energies = {
            y: coat.energy(near, reference[0], y, sigma_s, coat.same_class) for _, y in near
        }
        odds = {y: tilts[y] * math.exp(-e / (0.4 * len(near) ** 2)) for y, e in energies.items()}
        share = odds.get(reference[1], 0) / sum(odds.values())
        return 1 - share if name == "mce" else -math.log(0.9 * share + 0.1 / classes)

    settings = {"tilts": tilts, "k": k, "temperature": 0.4, "smoothing": 0.1}
    objective = Objective(name, np.full(len(cases), 1 / len(cases)), **settings)
    table = LocalInversionTable(index, References.all_of(index), objective)
    for after, found in moved(table, moves, len(cases)):
        if len(after) > 1:
            assert found == pytest.approx(-naive.competence(cases, after, loss), abs=1e-4)


def nearest_first(neighbourhood, candidates):
    votes = list(zip(neighbourhood.outcomes, neighbourhood.similarities**8, strict=True))
    weights = neighbourhood.weights
    return [
        -sum(w * s for (y, s), w in zip(votes, weights, strict=True) if y == r) for r in candidates
    ]


def farthest_first(neighbourhood, candidates):
    return [-energy for energy in nearest_first(neighbourhood, candidates)]


@settings(max_examples=15)
@given(problems(), MOVES, st.sampled_from([None, 1, 3]))
def test_the_solving_table_equals_solving_everything_again(problem, moves, k):
    engine, cases, _ = problem
    state = engine(reuse=farthest_first, k=k)._state
    references = References.all_of(state.index)
    objective = Objective("hinge", np.full(len(cases), 1 / len(cases)))
    solve = solver(state.model.reuse, Calibration(), state.index, references, objective)
    table = SolvingTable(state.index, references, objective._replace(solver=solve))
    for some in (moves[:2], moves[2:]):
        for after, found in moved(table, some, len(cases)):
            assert found == pytest.approx(solve(np.array(after, int), references.own)[0].mean())


class Contrary(cbr.energy.Kernel):
    def energies(self, near, bandwidth):
        return -super().energies(near, bandwidth).clip(max=99)


@pytest.mark.parametrize(
    ("energy", "negation", "method"),
    [
        (nearest_first, farthest_first, "energy"),
        (nearest_first, farthest_first, "backward"),
        ("kernel", Contrary(), "energy"),
    ],
)
def test_selection_follows_the_energy(energy, negation, method):
    u, v = np.random.default_rng(0).random((2, 324))
    everything = cbr.CaseBase.from_table({"u": u, "v": v, "y": u > v}, "y")
    cases, fresh = everything.take(np.arange(24)), everything.take(np.arange(24, 324))
    kept = [
        select(cbr.Engine(cases, reuse=reuse, k=None), 6, method=method, k=None).kept
        for reuse in (energy, negation)
    ]

    def score(reuse, ids):
        return evaluation.score(cbr.Engine(cases.take(np.array(ids)), reuse=reuse, k=None), fresh)

    assert score(energy, kept[0]) > score(energy, kept[1]) + 0.1
    assert score(negation, kept[1]) > score(negation, kept[0]) + 0.1


class Eastward(MassTable):
    """Its loss falls with each kept case's first attribute."""

    def __init__(self, pool, references, objective):
        super().__init__(pool, references, objective)
        self.east = pool.cases.situations.data[0]

    def _losses(self, cases, sign, out):
        out[:] = -sign * self.east[cases]


class EastwardStrategy(ProxyStrategy):
    def swaps(self, size, ks, loss):
        return [Stage(Eastward, [3], gain=None)]


class EastwardKernel(cbr.energy.Kernel):
    def strategy(self, outcomes):
        return EastwardStrategy(self, Eastward)


def test_an_energy_brings_its_own_strategy():
    engine = cbr.Engine(rings(100), reuse=EastwardKernel())
    east = engine.cases.situations.data[0]
    core = np.array(engine.cases.columns()["y"]) == "core"
    wanted = {*np.argsort(-east)[:7].tolist(), int(np.where(core, east, -1).argmax())}
    plan = select(engine, 8)
    assert set(plan.kept) == wanted and plan.k == 3
    assert set(select(engine, 8, method="backward").kept) == wanted
    assert select(engine, 8, k=5).k == 5


@pytest.mark.parametrize("method", cbr.registry.names("selection"))
def test_no_method_follows_the_order_of_the_rows(method):
    cases = rings(100)
    backwards = cases.take(np.arange(100)[::-1])
    first, second = (select(cbr.Engine(x), 12, method=method).kept for x in (cases, backwards))
    assert set(first) == set(second)


@pytest.mark.parametrize("similarity", ["additive", "gower"])
@pytest.mark.parametrize("numeric", [False, True])
def test_a_curated_model_answers_alike_in_any_order_of_rows_full_of_ties(similarity, numeric):
    random = np.random.default_rng(0)
    a, b = random.integers(6, size=(2, 300))
    y = a * b + random.integers(8, size=300)
    table = {"a": a, "b": b, "y": y + 0.5 if numeric else np.where(y > 9, "high", "low")}
    cases = cbr.CaseBase.from_table(table, "y")
    queries = {"a": np.arange(36) % 6, "b": np.arange(36) // 6}
    engines = [
        cbr.fit(each, similarity, max_cases=15)
        for each in (cases, cases.take(random.permutation(300)))
    ]
    first, second = (
        each.predict(queries) if numeric else each.probabilities(queries)["high"]
        for each in engines
    )
    np.testing.assert_allclose(first, second, rtol=1e-9)


def test_a_rare_class_keeps_its_ranking_and_its_share():
    random = np.random.default_rng(2)

    def sample(size):
        rare = np.arange(size) % 25 == 0
        table = {"load": random.gamma(4, size=size) + 2.5 * rare, "age": random.random(size)}
        return cbr.CaseBase.from_table(table | {"y": rare}, "y"), rare

    (cases, _), (fresh, rare) = sample(750), sample(3000)
    for reuse in ("coat", "kernel"):
        whole, few = (cbr.fit(cases, reuse=reuse, max_cases=size) for size in (None, 0.05))
        chances = few.probabilities(fresh)[True]
        best = roc_auc_score(rare, whole.probabilities(fresh)[True])
        assert roc_auc_score(rare, chances) > best - 0.04 > 0.65
        assert chances.mean() == pytest.approx(0.04, abs=0.02)


def test_a_large_selection_goes_by_regions_and_beats_chance():
    cases, fresh = rings(4000, numeric=True), rings(1000, seed=1, numeric=True)
    engine = cbr.Engine(cases, reuse="kernel")
    plan = select(engine, 510, keep=[1, 2], drop=[3])
    assert len(plan.kept) == 510 and {1, 2} <= set(plan.kept) and 3 in plan.removed
    plan.apply(engine)
    chance = cbr.fit(cases, "gower", reuse="kernel", max_cases=510, method="random")
    assert evaluation.score(engine, fresh) < 0.7 * evaluation.score(chance, fresh)


@given(MOVES)
def test_the_mean_table_equals_the_definition(moves):
    base = rings(7, numeric=True)
    cases = [((row["u"], row["v"]), row["y"]) for row in base.rows()]
    index = cbr.Engine(base, "euclidean")._state.index

    def loss(kept, reference):
        weights = [math.exp(-math.dist(s, reference[0]) / 0.5) for s, _ in kept]
        return abs(np.average([y for _, y in kept], weights=weights) - reference[1])

    objective = Objective("log", np.full(7, 1 / 7), bandwidth=0.5)
    for after, found in moved(MeanTable(index, References.all_of(index), objective), moves, 7):
        if len(after) > 1:
            wanted = -naive.competence(cases, after, loss) / base.outcomes.std()
            assert found == pytest.approx(wanted, abs=1e-5)


@pytest.mark.parametrize("reuse", ["coat", "kernel", "vote"])
@pytest.mark.parametrize("numeric", [False, True])
def test_selection_beats_chance_on_new_cases(reuse, numeric):
    cases, fresh = rings(numeric=numeric), rings(1500, seed=1, numeric=numeric)
    ours, chance = (
        evaluation.score(cbr.fit(cases, "gower", reuse=reuse, max_cases=16, method=method), fresh)
        for method in ("energy", lambda engine, size, seed: range(size))
    )
    assert ours < 0.8 * chance if numeric else 1 - ours < 0.6 * (1 - chance)


@pytest.mark.parametrize("method", ["energy", "backward", "published"])
@pytest.mark.parametrize("max_cases", [0.01, 2, 3, 0.7, 99])
def test_survivors_keep_their_ids_and_each_class_keeps_a_case(method, max_cases):
    engine = small()
    plan = select(engine, max_cases, method=method)
    assert len(plan.kept) == {0.01: 2, 0.7: 4, 99: 6}.get(max_cases, max_cases)
    assert sorted(plan.kept + plan.removed) == engine.cases.ids
    plan.apply(engine)
    assert engine.cases.ids == plan.kept
    assert engine.predict({"x": [0, 9]}).tolist() == ["a", "b"]


@pytest.mark.parametrize("method", ["energy", "backward", lambda engine, size, seed: range(100)])
def test_the_expert_is_always_honoured(method):
    engine = cbr.Engine(rings(150))
    free = select(engine, 12, method=method)
    keep, drop = free.removed[-3:], free.kept[:5]
    plan = select(engine, 12, method=method, keep=keep, drop=drop, floor=4)
    assert set(keep) <= set(plan.kept) and not set(drop) & set(plan.kept) and len(plan.kept) == 12
    outcomes = [engine.cases[id]["y"] for id in plan.kept]
    assert min(outcomes.count("core"), outcomes.count("rim")) >= 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_cases": 1}, "too small"),
        ({"max_cases": 3, "keep": ["c0", "c1", "c2"]}, "need 4"),
        ({"max_cases": 1.5}, "fraction"),
        ({"max_cases": True}, "whole number"),
        ({"keep": ["c0"], "drop": ["c0"]}, "both"),
        ({"drop": ["c4", "c5"]}, "empty the class 'b'"),
        ({"keep": ["c9"]}, "'c9'"),
        ({"loss": "hing"}, "Did you mean 'hinge'"),
        ({"class_weights": {"c": 1}}, "Unknown class 'c'"),
        ({"method": lambda engine, size, seed: ["c9"]}, "'<lambda>'.*'c9'"),
    ],
)
def test_bad_requests_name_the_cause(options, message):
    with pytest.raises(cbr.CBRError, match=message):
        select(small(), **options)


def test_one_class_cannot_be_selected_from():
    with pytest.raises(cbr.CBRError, match="more than one class"):
        select(cbr.Engine(cbr.CaseBase.from_table({"x": [1, 2], "y": ["a", "a"]}, "y")))


def test_a_plan_changes_nothing_until_applied_and_can_be_undone():
    engine, fresh = cbr.Engine(rings(), k=13), rings(50, seed=1)
    before = engine.probabilities(fresh)
    plan = select(engine)
    assert (len(plan.kept), len(engine.cases), engine.k) == (40, 400, 13)
    assert select(engine).kept == plan.kept
    plan.apply(engine)
    assert (engine.cases.ids, engine.k) == (plan.kept, plan.k)
    plan.undo(engine)
    assert engine.k == 13
    assert engine.probabilities(fresh).equals(before)


def test_class_weights_trade_errors_between_classes():
    random = np.random.default_rng(0)
    rare = random.random(500) < 0.15
    engine = cbr.Engine(cbr.CaseBase.from_table({"x": random.normal(rare), "y": rare}, "y"))

    def recall(class_weights):
        plan = select(engine, 10, class_weights=class_weights)
        plan.apply(engine)
        found = engine.predict({"x": np.random.default_rng(1).normal(1, size=400)}).mean()
        plan.undo(engine)
        return found

    assert min(recall("balanced"), recall({True: 10})) > recall(None) + 0.2


def test_a_separate_reference_set_steers_the_selection():
    def east(seed):
        cases = rings(1000, seed, numeric=True)
        return cases.take(np.flatnonzero(cases.situations.data[0] > 0.3))

    def error_in_the_east(reference):
        engine = cbr.Engine(rings(numeric=True), reuse="kernel")
        select(engine, 12, reference=reference).apply(engine)
        return evaluation.score(engine, east(2))

    assert error_in_the_east(east(1)) < 0.8 * error_in_the_east(None)


def test_a_tolerance_gives_the_smallest_size_that_validates():
    plan = select(cbr.Engine(rings(250), reuse="kernel"), tolerance=0.03)
    curve, size = plan.curve, len(plan.kept)
    assert 2 < size < 60
    assert curve[size] >= curve[250] - 0.03 > curve[2]


def test_a_small_memory_limit_shrinks_the_pool_or_refuses():
    engine = cbr.Engine(rings(1500))
    cbr.configure(memory="1MB")
    assert len(select(engine, 10).kept) == 10
    with pytest.raises(cbr.CBRError, match=r"needs about.*method='energy'"):
        select(engine, 10, method="backward")


@pytest.mark.parametrize("name", ["select", "influence", "audit", "competence_graph"])
def test_cases_in_place_of_an_engine_are_refused(name):
    with pytest.raises(cbr.CBRError, match="Expected an Engine, not a CaseBase"):
        getattr(cbr.maintenance, name)(rings(10))


@pytest.mark.parametrize(
    "options",
    [
        {"max_cases": 9, "keep": [3], "drop": [4], "loss": "mce", "k": 3},
        {"tolerance": 0.1, "method": "k-medoids"},
    ],
)
def test_fit_is_select_and_apply(options):
    cases, fresh = rings(80), rings(50, seed=1)
    engine, fitted = cbr.fit(cases), cbr.fit(cases, **options)
    select(engine, **options).apply(engine)
    assert (fitted.cases.ids, fitted.k) == (engine.cases.ids, engine.k)
    assert fitted.probabilities(fresh).equals(engine.probabilities(fresh))


def test_fit_refuses_a_rule_of_selection_without_a_size():
    with pytest.raises(cbr.CBRError, match=r"keep .* needs max_cases"):
        cbr.fit(rings(20), keep=[1])


def test_a_few_cases_follow_a_slanted_boundary_among_idle_attributes():
    def graded(size, seed):
        x = np.random.default_rng(seed).random((5, size))
        grades = np.array(list("abcd"))[np.searchsorted([0.3, 0.5, 0.7], 0.75 * x[0] + 0.25 * x[1])]
        return cbr.CaseBase.from_table(dict(zip("vwxyz", x, strict=True)) | {"g": grades}, "g")

    cases, test = graded(240, 0), graded(1000, 1)
    whole = cbr.evaluation.score(cbr.fit(cases, "gower"), test)
    for seed in range(3):
        small = cbr.fit(cases, "gower", max_cases=24, random_state=seed)
        assert len(small.solve(dict.fromkeys("vwxyz", 0.5)).matches) == 24
        assert cbr.evaluation.score(small, test) > whole + 0.03
