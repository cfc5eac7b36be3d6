import functools

import numpy as np
import pandas as pd
import pytest

import cbr


def patients(count=600):
    """The pulse matters for the heart, and the oxygen for the lungs."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "organ": random.choice(["heart", "lungs"], count),
            "pulse": random.uniform(50, 130, count).round(1),
            "oxygen": random.uniform(86, 100, count).round(1),
            "shoes": random.uniform(36, 46, count).round(1),
        }
    )
    heart = table["organ"] == "heart"
    table["risk"] = np.where(heart, (table["pulse"] - 50) / 8, (100 - table["oxygen"]) / 1.4)
    table["care"] = np.where(table["risk"] > 5, "now", "later")
    return table


@functools.cache
def _fitted(outcome, similarity, **options):
    table = patients().drop(columns={"risk": "care", "care": "risk"}[outcome])
    return cbr.fit(cbr.CaseBase.from_table(table, outcome), similarity, **options)


@pytest.fixture
def table():
    return patients()


@pytest.fixture
def fitted():
    """Engines that tests share, and so must not change."""
    return _fitted
