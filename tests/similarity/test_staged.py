import cbr
from cbr.similarity import Staged

CASES = cbr.CaseBase.from_table({"x": range(200), "y": ["a"] * 100 + ["b"] * 100}, outcome="y")


def test_the_costly_measure_meets_only_the_shortlist():
    met = set()

    def even_is_best(query, case):
        met.add(case["x"])
        return 1 - case["x"] % 2 / 2

    engine = cbr.Engine(CASES, Staged(even_is_best, size=5), k=3)
    found = engine.retrieve({"x": 51}, k=3)
    assert [(match.id, match.similarity) for match in found] == [(50, 1), (52, 1), (49, 0.5)]
    assert engine.solve({"x": 51}).outcome == "a"
    assert met == {49, 50, 51, 52, 53}
    assert len(engine.retrieve({"x": 51}, k=9)) == 9
