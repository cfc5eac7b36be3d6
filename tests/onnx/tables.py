"""Random tables of every kind of attribute. Few distinct values make many ties."""

import datetime as dt

import numpy as np

import cbr

KINDS = {
    "size": "number",
    "rooms": "number",
    "constant": "number",
    "shop": "number",
    "sold": "date",
    "wait": "duration",
    "opens": "time",
    "garden": "boolean",
    "grade": ["low", "mid", "high"],
    "town": "category",
    "zone": "category",
    "street": "category",
}


def _column(name, rng, count, reach):
    """`reach` is 1 for cases, and more for queries, which then have values that no case has."""
    steps = rng.integers(1 - reach, 2 + reach, count).tolist()
    return {
        "size": (rng.normal(size=count) * reach**3).round(2).tolist(),
        "rooms": steps,
        "constant": [0.3 if step < 3 else 0.1 * step for step in steps],
        "shop": (rng.integers(40 * reach, size=count) * 6 / reach**2).tolist(),
        "sold": [dt.date(2024, 1, 1) + dt.timedelta(40 * step) for step in steps],
        "wait": [dt.timedelta(hours=5 + step) for step in steps],
        "opens": [dt.time(9 * step % 24) for step in steps],
        "garden": [step % 2 == 0 for step in steps],
        "grade": [KINDS["grade"][step % 3] for step in steps],
        "town": [f"town {step}" for step in steps],
        "zone": [10 * step for step in steps],
        "street": [f"street {x}" for x in rng.geometric(0.03, count).tolist()],
    }[name]


def situations(rng, names, count, gaps, reach=1):
    """Columns, in which no row is all gaps."""
    missing = rng.random((len(names), count)) < gaps
    missing[rng.integers(len(names), size=count), np.arange(count)] = False
    return {
        name: [
            None if gap else x for gap, x in zip(own, _column(name, rng, count, reach), strict=True)
        ]
        for name, own in zip(names, missing, strict=True)
    }


def cases_of(rng, names, count, gaps, outcome):
    """`outcome` is a number of classes, "number", "price" or "count"."""
    columns = situations(rng, names, count, gaps)
    effects = [
        rng.normal(size=count)[np.unique(list(map(str, column)), return_inverse=True)[1]]
        for column in columns.values()
    ]
    score = sum(effects[:3]) + 2 * effects[0] * effects[-1] + rng.normal(size=count) / 2
    if isinstance(outcome, int):
        outcomes = [f"class {x}" for x in np.argsort(np.argsort(score)) * outcome // count]
    else:
        outcomes = {"number": score, "price": np.exp(score), "count": score.round() % 4}[outcome]
    kinds = {name: KINDS[name] for name in names}
    kinds["y"] = "category" if isinstance(outcome, int) else "number"
    return cbr.CaseBase.from_table(columns | {"y": outcomes}, outcome="y", kinds=kinds)


def queries_for(rng, cases):
    """Some of the cases themselves, their like, and rows with gaps and unseen values."""
    names = cases.schema.names
    own = cases.situations.lists()
    parts = [situations(rng, names, 15, gaps, reach) for gaps, reach in [(0, 1), (0, 3), (0.4, 2)]]
    return {name: own[name][:15] + [x for part in parts for x in part[name]] for name in names}
