"""Small models of each kind, each with one wrong outcome at SLIP."""

import datetime as dt
import time

import numpy as np

import cbr

TOKEN = "a-token-for-the-tests"
AUTH = {"Authorization": f"Bearer {TOKEN}"}
SLIP = 7
MARKUP = "<img src=x onerror=\"document.title='run'\"><b>bold</b>"
FORMULA = "=1+1"


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def loans(size=120):
    random = np.random.default_rng(0)
    good = np.arange(size) % 2 == 1
    table = {
        "income": (np.where(good, 70, 30) + random.integers(-9, 10, size)).tolist(),
        "debt": [None, *(np.where(good, 2, 8) + random.random(size)).round(2)[1:].tolist()],
        "town": random.choice(["Ely", "Rye", "Looe"], size).tolist(),
        "grade": random.choice(["low", "mid", "high"], size).tolist(),
        "owner": good.tolist(),
        "opened": [dt.date(2020, 1, 1) + dt.timedelta(days=day % 900) for day in range(size)],
        "tags": [["new"] if row % 3 else ["new", "joint"] for row in range(size)],
        "note": [FORMULA, MARKUP, *[""] * (size - 2)],
        "risk": np.where(good ^ (np.arange(size) == SLIP), "good", "bad").tolist(),
    }
    kinds = {"grade": ["low", "mid", "high"], "note": "text"}
    return cbr.Engine(cbr.CaseBase.from_table(table, "risk", kinds=kinds, ignore=["note"]), k=7)


def flats(size=100):
    area, central = np.linspace(30, 129, size).round(), np.arange(size) % 2 == 0
    rent = 10 * area + 100 * central
    rent[SLIP] = 5000
    table = {
        "ref": [f"flat/{row} é" for row in range(size)],
        "area": area,
        "district": np.where(central, "centre", "edge"),
        "rent": rent,
    }
    return cbr.fit(cbr.CaseBase.from_table(table, "rent", id="ref"), "additive", k=5)


def lifts():
    """It has a column of 0 and 1, and values that are shown otherwise than they are typed."""
    rows = [
        {
            "price": 229_900 + 1000 * row,
            "lift": row % 2,
            "street": ["King\u2019s Road", "Mill Lane", "High Street"][row % 3],
            "action": "cancel" if row < 20 else "renew",
        }
        for row in range(40)
    ]
    cases = cbr.CaseBase.from_table(rows, "action", kinds={"lift": "number"})
    return cbr.Engine(cases, k=5)


def tickets():
    topics = {
        "billing": ["invoice charged twice", "refund for the invoice", "charged the wrong amount"],
        "login": ["password reset fails", "locked out after password", "reset link has expired"],
        MARKUP: ["parcel never arrived", "the parcel arrived damaged", "courier lost the parcel"],
    }
    endings = ["today", "again", "last week", "this morning", "on Monday", "please help", MARKUP]
    rows = [
        {"message": f"{text} {ending}", "team": team}
        for team, texts in topics.items()
        for text in texts
        for ending in endings
    ]
    rows[SLIP]["team"] = "login"
    return cbr.Engine(cbr.CaseBase.from_table(rows, "team", kinds={"message": "text"}), k=5)


def fixes():
    """The outcome is a record."""
    known = {
        "the printer jams": {"fix": "Clean the rollers", "steps": ["open", "wipe"], "minutes": 10},
        "the screen flickers": {"fix": "Replace the cable", "steps": ["unplug"], "minutes": 5},
        "the laptop is slow": {"fix": "Clear the disk", "steps": ["scan", "delete"], "minutes": 30},
    }
    rows = [
        {"problem": f"{problem} on floor {floor}", "age": floor % 5, "solution": solution}
        for problem, solution in known.items()
        for floor in range(12)
    ]
    rows[SLIP]["solution"] = known["the laptop is slow"]
    kinds = {"problem": "text"}
    return cbr.Engine(cbr.CaseBase.from_table(rows, "solution", kinds=kinds), k=5)
