"""Mutate TOML similarity models and taxonomies. Only a CBRError may come out.

python fuzz/similarity_files.py [SECONDS] [SEED]
"""

import itertools
import random
import re
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

import cbr
from cbr.registry import BUILT_IN
from cbr.similarity import read_toml

FILES = {
    "model.toml": """aggregate = "mean"
[first]
size = 2
similarity = "gower"
[attributes]
x = { measure = "sides", left = { measure = "sigmoid", half = 2, steepness = 3 }, right = 0.5 }
wood = { measure = "taxonomy", file = "tree.yaml", method = "path", weight = 2 }
leaf = { measure = "taxonomy", file = "tree.json" }
[attributes.group]
aggregate = "geometric"
[attributes.group.attributes]
tags = { measure = "tversky", alpha = 1, beta = 0, separator = ";" }
size = { measure = "ordinal", levels = ["s", "m"], prefer = "less" }
use = { measure = "table", scores = { s = { m = 0.5 } }, symmetric = false, default = 0.1 }
y = { measure = "polynomial", span = 4, degree = 3 }
""",
    "tree.yaml": "name: tree\nchildren:\n- name: conifer\n  children: &a [fir, pine]\n- oak\n",
    "tree.json": '{"tree": {"conifer": ["fir", "pine"], "oak": null}}',
}
CASES = {
    "x": [0, 5, None],
    "y": [1.5, 2, 9],
    "wood": ["fir", "oak", "pine"],
    "leaf": ["oak", "oak", "fir"],
    "tags": ["a;b", "b", "c"],
    "size": ["s", "m", "s"],
    "use": ["s", "m", "l"],
}
NUMBERS = ["nan", "inf", "-1", "0", "1e308", "5e-324", "9" * 400, "true", "1979-05-27"]
OTHERS = ["[]", "{}", "[[1]]", '""', '"."', '"\\u0000"', "*a", "!!python/name:os.sep", "[" * 2000]
WORDS = ["name", "children", "args", "tree", "similarity", "attributes", "first", "null", "? [a]"]
TOKEN = re.compile(r'"[^"\n]*"|[\w.]+|\s+|.')


def mutated(text, rng, names):
    tokens = TOKEN.findall(text)
    for _ in range(rng.choice([1, 1, 2, 4])):
        solid = [i for i, token in enumerate(tokens) if len(token.strip()) > 1 or token.isalnum()]
        at = rng.choice(solid) if rng.random() < 0.8 else rng.randrange(len(tokens))
        pool = rng.choice([NUMBERS, OTHERS, WORDS, names, tokens, [""]])
        tokens[at] = rng.choice(pool)
    data = bytearray("".join(tokens).encode())
    if rng.random() < 0.05:
        data[rng.randrange(len(data))] = rng.randrange(256)
    return bytes(data)


def run(seeds):
    """How many of the mutated models were usable, and how many were refused."""
    cases = cbr.CaseBase.from_table(CASES)
    names = [f'"{name}"' for name in (*BUILT_IN["local"], "composite", "staged")]
    used = refused = 0
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore", cbr.CBRWarning)
        for seed in seeds:
            rng = random.Random(seed)
            target = rng.choice([*FILES, "model.toml"])
            for name, text in FILES.items():
                data = mutated(text, rng, names) if name == target else text.encode()
                Path(folder, name).write_bytes(data)
            try:
                engine = cbr.Engine(cases, read_toml(Path(folder, "model.toml")))
                scores = engine.similarities(cases).to_numpy()
                assert np.all((scores >= 0) & (scores <= 1)), scores
                used += 1
            except cbr.CBRError:
                refused += 1
            except Exception as error:
                error.add_note(f"seed {seed}, in {target}")
                raise
    return used, refused


if __name__ == "__main__":
    end = time.monotonic() + float(sys.argv[1] if len(sys.argv) > 1 else 600)
    seeds = itertools.count(int(sys.argv[2]) if len(sys.argv) > 2 else 0)
    print(
        "{} used, {} refused".format(
            *run(itertools.takewhile(lambda _: time.monotonic() < end, seeds))
        )
    )
