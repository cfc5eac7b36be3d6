"""Mutate plan files, then read, apply and undo them. Only a CBRError may come out.

python fuzz/plan_file.py [SECONDS] [SEED]
"""

import itertools
import random
import re
import sys
import tempfile
import time
from pathlib import Path

import cbr
from cbr.maintenance import Plan, select

CASES = {"key": [0, 1, "c2", "#3", 4, 5], "x": [0, 1, 2, 7, 8, 9], "y": list("aaabbb")}
NUMBERS = ["NaN", "Infinity", "-1", "0", "1", "1e999", "5e-324", "9" * 5000, "true", "null", "1.5"]
OTHERS = ["", "[]", "{}", "[[1]]", '""', '"\\ud800"', "[" * 2000, '{"$": "set"}', "keep", "remove"]
TOKEN = re.compile(r'"[^"\n]*"|[\w.-]+|\s+|.')


def mutated(text, rng):
    tokens = TOKEN.findall(text)
    for _ in range(rng.choice([1, 1, 2, 4])):
        tokens[rng.randrange(len(tokens))] = rng.choice(rng.choice([NUMBERS, OTHERS, tokens]))
    data = bytearray("".join(tokens).encode())
    if rng.random() < 0.05:
        data[rng.randrange(len(data))] = rng.randrange(256)
    return bytes(data)


def run(seeds):
    """How many of the mutated plans were usable, and how many were refused."""
    cases = cbr.CaseBase.from_table(CASES, outcome="y", id="key")
    used = refused = 0
    with tempfile.TemporaryDirectory() as folder:
        path, plan = Path(folder, "plan.txt"), select(cbr.Engine(cases), 3)
        assert len(plan.curve)  # so that the file holds it
        plan.write(path)
        text = path.read_text(encoding="utf-8")
        for seed in seeds:
            path.write_bytes(mutated(text, random.Random(seed)))
            engine = cbr.Engine(cases)
            try:
                plan = Plan.read(path)
                plan.apply(engine)
                assert engine.solve({"x": 3}).confidence > 0
                plan.undo(engine)
                assert engine.solve({"x": 3}).confidence > 0
                assert engine.cases.ids == cases.ids
                used += 1
            except cbr.CBRError:
                refused += 1
            except Exception as error:
                error.add_note(f"seed {seed}")
                raise
    return used, refused


if __name__ == "__main__":
    end = time.monotonic() + float(sys.argv[1] if len(sys.argv) > 1 else 600)
    seeds = itertools.count(int(sys.argv[2]) if len(sys.argv) > 2 else 0)
    used, refused = run(itertools.takewhile(lambda _: time.monotonic() < end, seeds))
    print(f"{used} used, {refused} refused")
