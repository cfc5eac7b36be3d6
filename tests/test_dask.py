import datetime as dt
import os
import signal
import time

import numpy as np
import pandas as pd
import pytest

import cbr
from cbr.dask import PartitionedBase, predict, survey
from cbr.similarity import Composite, Staged

dask = pytest.importorskip("dask")
dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster():
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as local,
        distributed.Client(local, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def workers(cluster):
    with cluster.as_current():
        yield cluster


@pytest.fixture(autouse=True)
def _small_sample(monkeypatch):
    """In this process, the sample is a small part of a base, as it is of a large one."""
    monkeypatch.setattr(survey, "SAMPLE", 30)


def table(rows, seed=0):
    """Few distinct values, so many ties; and `drift`, whose range no one partition has."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "size": random.integers(0, 5, rows),
            "drift": np.linspace(0, 4, rows).round(),
            "wood": random.choice(["oak", "elm", "ash"], rows),
            "note": [" ".join(random.choice(list("abcdefg"), 3) + "x") for _ in range(rows)],
        }
    )
    frame["y"] = np.where((frame["size"] > 2) ^ (frame["wood"] == "oak"), "good", "bad")
    frame.loc[random.random(rows) < 0.1, "drift"] = np.nan
    return frame


def engine_of(frame, **options):
    return cbr.Engine(cbr.CaseBase.from_table(frame, "y"), **options)


def queries_of(rows):
    return table(rows, seed=1).drop(columns="y")


def retrieved(engine, queries, k, **options):
    return [engine.retrieve(query, k, **options) for query in queries]


def killing_a_worker_once(frame, marker):
    """The worker that first reads the fourth partition dies."""
    parent = os.getpid()

    def read(partition, partition_info=None):
        if partition_info["number"] == 3 and os.getpid() != parent and marker.exists():
            marker.unlink()
            os.kill(os.getpid(), signal.SIGKILL)
        return partition

    return frame.map_partitions(read, meta=frame._meta)


def test_predictions_equal_one_process_though_a_worker_is_killed(workers, tmp_path):
    engine, queries = engine_of(table(300)), queries_of(500).set_axis(range(100, 600))
    expected = engine.predict(queries).tolist()
    marker = tmp_path / "armed"
    lazy = predict(engine, killing_a_worker_once(dd.from_pandas(queries, npartitions=7), marker))
    marker.touch()
    found = lazy.compute()
    assert not marker.exists()
    assert found.tolist() == expected and found.index.equals(queries.index)


def test_top_k_equals_one_process_though_a_worker_is_killed(workers, tmp_path):
    frame, queries = table(900).drop(columns="note"), queries_of(20).drop(columns="note")
    expected = retrieved(engine_of(frame), queries.to_dict("records"), 12)
    marker = tmp_path / "armed"
    base = PartitionedBase(
        killing_a_worker_once(dd.from_pandas(frame, npartitions=11), marker), "y"
    )
    assert base.retrieve(queries, 12) == expected
    while any(workers.has_what().values()):  # or the partition would not be read again
        time.sleep(0.01)
    marker.touch()
    assert base.retrieve(queries, 12) == expected
    assert not marker.exists()


def rings(rows, seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.uniform(-1, 1, (rows, 2)), columns=["a", "b"])
    radius = np.hypot(frame.a, frame.b) + random.normal(0, 0.05, rows)
    return frame.assign(y=np.where((radius > 0.45) & (radius < 0.85), "ring", "rest"))


@pytest.mark.parametrize("order", [None, "y"])
def test_curation_is_within_a_point_of_one_process(workers, order):
    frame, unseen = rings(2400, 0), cbr.CaseBase.from_table(rings(8000, 1), "y")
    frame = frame.sort_values(order, ignore_index=True) if order else frame
    alone = cbr.fit(cbr.CaseBase.from_table(frame, "y"), reuse="kernel", max_cases=0.04)
    base = PartitionedBase(dd.from_pandas(frame, npartitions=4), "y")
    engine = base.curate(0.04, reuse="kernel")
    assert len(engine.cases) <= 96
    assert engine.cases.rows() == frame.loc[engine.cases.ids].to_dict("records")
    assert cbr.evaluation.score(engine, unseen) >= cbr.evaluation.score(alone, unseen) - 0.01
    assert engine.retain({"a": 0, "b": 0}, "rest") == 2400


MEASURES = {
    "gower": "gower",
    "k-prototypes": "k-prototypes",
    "bm25": cbr.similarity.Gower(measures={"note": "bm25"}),
    "composite": Composite({"size": "linear", "drift": "linear", "note": "tfidf"}),
}


@pytest.mark.parametrize("name", MEASURES)
def test_statistics_are_those_of_the_whole_base(name):
    frame = table(400)
    frame.loc[123, "size"] = 50
    base = PartitionedBase(dd.from_pandas(frame, npartitions=9), "y", similarity=MEASURES[name])
    engine = engine_of(frame, similarity=MEASURES[name])
    queries = [*queries_of(6).to_dict("records"), {"size": 2}, {"wood": "fir", "drift": 9.5}]
    for found, wanted in zip(base.retrieve(queries, 7), retrieved(engine, queries, 7), strict=True):
        assert [x.id for x in found] == [x.id for x in wanted]
        assert [x.similarity for x in found] == pytest.approx([x.similarity for x in wanted], 1e-10)


def test_filters_weights_ids_and_empty_partitions():
    frame = table(200).rename(index="c{:03}".format).rename_axis("key")
    parts = dd.from_pandas(frame, npartitions=5)
    base = PartitionedBase(parts[parts["drift"] > 1], "y", id="key", ignore=["note"])
    cases = cbr.CaseBase.from_table(frame[frame["drift"] > 1], "y", id="key", ignore=["note"])
    options = {"where": {"drift": cbr.Between(4, None), "wood": "oak"}, "weights": {"size": 3}}
    queries = queries_of(5).to_dict("records")
    assert len(base) == len(cases)
    assert base.retrieve(queries, 99, **options) == retrieved(
        cbr.Engine(cases), queries, 99, **options
    )
    assert base.retrieve([]) == []


@pytest.mark.parametrize(("last", "kind"), [(1, "category"), (7, "number")])
def test_kinds_are_those_of_the_whole_base(last, kind):
    flag = pd.Series([None] * 297 + [True, None, None], dtype=object)
    frame = pd.DataFrame({"x": range(300), "flag": flag, "y": [0] * 200 + [1] * 99 + [last]})
    with dask.config.set({"dataframe.convert-string": False}):
        base = PartitionedBase(dd.from_pandas(frame, npartitions=3), "y")
    assert base.kinds == {"x": "number", "flag": "boolean", "y": kind}


def test_predict_keeps_a_snapshot_and_one_dtype():
    frame = table(100).assign(y=lambda each: each["size"] * 1.5 + each.index / 100)
    engine, queries = engine_of(frame), queries_of(40)
    expected, parts = engine.predict(queries), dd.from_pandas(queries, npartitions=4)
    lazy = predict(engine, parts[parts["drift"] > 2])
    engine.remove(range(90))
    assert lazy.dtype == float
    assert lazy.compute().tolist() == expected[queries["drift"] > 2].tolist()


def test_bad_input_names_its_cause():
    frame = table(300)
    parts = dd.from_pandas(frame, npartitions=3)
    with pytest.raises(cbr.CBRError, match="Expected a Dask DataFrame"):
        predict(engine_of(frame), frame)
    with pytest.raises(cbr.CBRError, match="Unknown column 'z'"):
        PartitionedBase(parts, "z")
    with pytest.raises(cbr.CBRError, match="first stage"):
        PartitionedBase(parts, "y", similarity=Staged("euclidean"))
    with pytest.raises(cbr.CBRError, match="no outcome"):
        PartitionedBase(parts).curate(10)
    frame.loc[203, "drift"] = np.inf
    with pytest.raises(cbr.CBRError, match="Partition 2: Column 'drift', row 3"):
        PartitionedBase(dd.from_pandas(frame, npartitions=3), "y")


def graded(values, outcomes=("peg", "beam", "bow"), kind="category", **settings):
    table = pd.DataFrame({"grade": pd.Series(values * 4, dtype=object), "size": 1.0})
    table["use"] = list(outcomes) * 4
    cases = cbr.CaseBase.from_table(table, "use", kinds={"grade": kind})
    return cbr.Engine(cases, **{"k": 1} | settings), table


@pytest.mark.filterwarnings("error::cbr.CBRWarning")
@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([10, 20, 30], "category"),
        ([1, "n/a", 2.5], "category"),
        ([True, None, False], "category"),
        ([True, None, False], "boolean"),
        ([10, 20, 30], [30, 10, 20]),
        ([10, None, 30], "number"),
    ],
    ids=str,
)
def test_object_columns_that_dask_made_text_predict_the_same(values, kind):
    engine, table = graded(values, kind=kind)
    answers = predict(engine, dd.from_pandas(table, npartitions=2)).compute(scheduler="sync")
    assert answers.tolist() == engine.predict(table).tolist()


@pytest.mark.parametrize(
    ("values", "kind"),
    [([1, "1", 2], "category"), (list(np.array([[1, -2], [3, -4], [5, -6]])), "object")],
)
def test_text_that_cannot_be_turned_back_is_refused(values, kind):
    engine, table = graded(values, kind=kind)
    with pytest.raises(cbr.CBRError, match=r"'grade'.*convert-string"):
        predict(engine, dd.from_pandas(table, npartitions=2)).compute(scheduler="sync")


def objects(values):
    return pd.DataFrame({"x": pd.Series(values, dtype=object), "y": list("abca")})


@pytest.mark.parametrize(
    ("values", "query"),
    [
        ([dt.date(year, 1, 1) for year in (2020, 2021, 2024, 2019)], dt.date(2023, 12, 1)),
        ([dt.datetime(2020, 1, 1, hour) for hour in (1, 5, 9, 2)], dt.datetime(2020, 1, 1, 8)),
        ([[0.0, 0.5], [5.0, -5.5], [9.0, 9.5], None], [8.8, 9.1]),
        ([{"a"}, set(), {"c", "d", "e"}, {"b"}], {"c", "d"}),
        ([False, None, True, False], True),
        (["True", "10", "maybe", "[1]"], "maybe"),
        (["01067", "10115", "20095", "80331"], "20095"),
    ],
    ids=["dates", "times", "vectors", "sets", "booleans", "words", "postcodes"],
)
def test_objects_that_dask_made_text_are_compared_as_the_engine_does(values, query):
    engine = engine_of(objects(values), k=1)
    base = PartitionedBase(dd.from_pandas(objects(values), npartitions=4), "y")
    assert base.kinds == engine.cases.kinds
    [found] = base.retrieve([{"x": query}])
    assert found[0].id == 2 and found == engine.retrieve({"x": query}, 5)
    queries = dd.from_pandas(objects([query] * 4), npartitions=2)
    assert predict(engine, queries).compute().tolist() == ["c"] * 4


@pytest.mark.parametrize(
    "values",
    [
        [10, None, 30, 2.5],
        [dt.timedelta(hours=hours) for hours in (1, 30, -2, 4)],
        [dt.time(hour) for hour in range(4)],
        list(np.arange(8).reshape(4, 2) / 3),
        [[1, 2], [3, 4], [5, 6], np.array([1, -2])],
        [cbr.Between(0, high) for high in range(4)],
    ],
    ids=["numbers", "durations", "times", "arrays", "one array", "objects"],
)
def test_a_base_refuses_text_that_may_have_been_other_values(values):
    frame = dd.from_pandas(objects(values), npartitions=2)
    with pytest.raises(cbr.CBRError, match=r"'x'.*kinds=.*convert-string"):
        PartitionedBase(frame, "y")
    assert len(PartitionedBase(frame, ignore=["x"])) == 4


@pytest.mark.parametrize(
    ("values", "kind", "first"),
    [([10, 20, 30, 5], "number", 10), (["True", "False"] * 2, "category", "True")],
)
def test_a_declared_kind_says_what_the_text_was(values, kind, first):
    base = PartitionedBase(dd.from_pandas(objects(values), npartitions=2), "y", kinds={"x": kind})
    assert base.retrieve([{"x": first}])[0][0].case == {"x": first, "y": "a"}


@pytest.mark.parametrize("abstain", [None, 0.9])
@pytest.mark.parametrize("outcomes", [("a", "b", "c"), (1, 2, 3), (True, False, True)], ids=str)
def test_predictions_can_be_written_to_parquet(outcomes, abstain, tmp_path):
    engine, table = graded(["x", "y", "y"], outcomes, abstain=abstain, k=4)
    frame = dd.from_pandas(table, npartitions=2)
    with dask.config.set(scheduler="sync"):
        frame.assign(answer=predict(engine, frame)).to_parquet(tmp_path)
    written = [None if pd.isna(x) else x for x in pd.read_parquet(tmp_path)["answer"]]
    assert written == engine.predict(table).tolist()


def test_a_dask_frame_is_not_taken_for_a_table():
    engine, table = graded([1, 2, 3])
    for call in (engine.predict, cbr.CaseBase.from_table):
        with pytest.raises(cbr.CBRError, match=r"cbr\.dask"):
            call(dd.from_pandas(table, npartitions=2))


def test_cases_that_tie_count_alike_in_every_partition():
    table = pd.DataFrame({"deck": ["a"] * 90 + ["b"] * 30, "y": ["lost"] * 30 + ["saved"] * 90})
    engine = cbr.Engine(cbr.CaseBase.from_table(table, "y"), k=5)
    queries = dd.from_pandas(table[["deck"]], npartitions=3)
    assert cbr.dask.predict(engine, queries).compute().tolist() == ["saved"] * 120
