"""A user's program. It must pass `mypy --strict`, in which an ignore that is not needed fails."""

from collections.abc import Sequence

import numpy as np
import numpy.typing as npt

import cbr
from cbr.energy import Kernel
from cbr.evaluation import cross_validate
from cbr.maintenance import Budget, select
from cbr.similarity import Composite, local
from cbr.typing import Row


def near(query: Row, case: Row) -> float:
    return 1 / (1 + abs(float(query["x"]) - float(case["x"])))


def unless_unsure(query: Row, solution: cbr.Solution) -> object:
    return solution.outcome if solution.confidence > 0.6 else None


def best_ids(matches: Sequence[cbr.Match]) -> list[int | str]:
    return [match.id for match in matches if match.similarity > 0.5]


def main() -> float:
    cases = cbr.CaseBase.from_table({"x": range(40), "y": ["a"] * 20 + ["b"] * 20}, "y")
    engine = cbr.fit(cases, Composite({"x": local.Linear()}), reuse=Kernel(), max_cases=10)
    own = cbr.Engine(cases, near, revise=unless_unsure, retain=Budget(50), k="auto")
    own.retain({"x": 3}, "a")
    select(own, 5, method="random").apply(own)
    assert best_ids(engine.retrieve({"x": 3}, where={"x": cbr.Between(0, 20)}))
    answers: npt.NDArray[np.generic] = engine.predict([{"x": 1}, {"x": 38}])
    assert len(answers) == len(engine.familiarity({"x": [1, 38]}))
    return cross_validate(cbr.fit, cases, folds=2).score


def slips(cases: cbr.CaseBase, engine: cbr.Engine) -> None:
    cbr.Engine(cases, similarity=5)  # type: ignore[arg-type]
    cbr.Engine(cases, k="all")  # type: ignore[arg-type]
    cbr.Engine(cases, reuse=0.5)  # type: ignore[arg-type]
    cbr.fit({"x": [1]})  # type: ignore[arg-type]
    engine.predict(3)  # type: ignore[arg-type]
    engine.retrieve({"x": 1})[0].similarity.upper()  # type: ignore[attr-defined]
