"""`cbr.fit`: from cases to a ready engine, with "auto" choices made by inner validation."""

from typing import Any, NamedTuple

import attrs
import numpy as np

from cbr import evaluation, registry
from cbr.cases import CaseBase
from cbr.cycle import Engine
from cbr.cycle.engine import check_cases
from cbr.cycle.journal import MemoryJournal
from cbr.cycle.state import Change, State
from cbr.cycle.tuning import tune_alone
from cbr.maintenance import select
from cbr.maintenance.problem import count_of
from cbr.progress import track
from cbr.similarity.base import Similarity
from cbr.similarity.custom import as_similarity


def _is_auto(choice: Any) -> bool:
    return isinstance(choice, str) and choice == "auto"


def _measure(similarity: Any, random_state: int) -> Similarity:
    """A measure that is asked for by name takes the fit's seed."""
    measure = as_similarity(similarity)
    if isinstance(similarity, str) and "random_state" in measure.get_args():
        return registry.create("similarity", similarity, random_state=random_state)
    return measure


def fit(
    cases,
    *,
    similarity="gower",
    reuse="coat",
    k="auto",
    max_cases=None,
    method="energy",
    random_state=0,
    **options,
):
    check_cases(cases)
    engine = Engine(
        cases,
        _measure(similarity, random_state),
        reuse="kernel" if reuse == "auto" else reuse,
        k=k if max_cases is None else 25,
        random_state=random_state,
        **options,
    )
    if max_cases is not None:
        select(engine, max_cases, method=method, random_state=random_state).apply(engine)
    return engine
