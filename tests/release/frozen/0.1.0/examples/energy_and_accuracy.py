"""Total energy foretells accuracy: the first figure of the CoAT paper (Badra et al., 2023).

On 200 rows of Balance Scale, each of 100 random linear maps gives a similarity, exp(−distance)
after the map. Writes energy_and_accuracy.png.
"""

import argparse
import itertools
from functools import partial

import numpy as np

import cbr

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--quick", action="store_true", help="try 10 maps, not 100")
maps = 10 if parser.parse_args().quick else 100

# Balance Scale is every weight and distance from 1 to 5 on each side, and the way that it tips.
rng = np.random.default_rng(0)
rows = rng.permutation(list(itertools.product(range(1, 6), repeat=4)))[:200]
moments = rows[:, 0] * rows[:, 1] - rows[:, 2] * rows[:, 3]
tips = np.array(["right", "balanced", "left"])[np.sign(moments) + 1]

make_engine = partial(cbr.Engine, similarity="euclidean", k=None)
energies, accuracies = [], []
for _ in range(maps):
    mapped = rng.standard_normal((4, 4)) @ rows.T
    columns = {f"x{i}": column for i, column in enumerate(mapped)}
    cases = cbr.CaseBase.from_table(columns | {"tips": tips}, outcome="tips")
    energies.append(make_engine(cases).total_energy())
    accuracies.append(cbr.evaluation.cross_validate(make_engine, cases, folds=10).score)

ax = cbr.plot.energy_accuracy(energies, accuracies)
ax.set(title=f"Balance Scale under {maps} random linear maps", ylabel="10-fold accuracy")
ax.figure.savefig("energy_and_accuracy.png", dpi=90)
print(f"Pearson's r = {np.corrcoef(energies, accuracies)[0, 1]:.3f}")
print("Wrote energy_and_accuracy.png")
