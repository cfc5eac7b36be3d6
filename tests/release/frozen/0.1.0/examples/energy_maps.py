"""Energy maps before and after learning the similarity, after the CoAT paper's second figure.

The colour is the class of least energy, and the saturation its gap to the other class. The
accuracy is on new points. Writes energy_maps.png.
"""

import argparse

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_circles, make_moons

import cbr
from cbr.learning import Linear

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--quick", action="store_true", help="draw one coarse row")
quick = parser.parse_args().quick


def bands(count, seed):
    """Two long slanted clouds, side by side."""
    rng, classes = np.random.default_rng(seed), np.arange(count) % 2
    along, across = rng.normal(0, 2, count), rng.normal(classes, 0.22)
    return np.c_[along + across, along - across], classes


def moons(count, seed):
    return make_moons(count, noise=0.15, random_state=seed)


def rings(count, seed):
    return make_circles(count, noise=0.1, factor=0.5, random_state=seed)


def cases_of(points, classes):
    columns = {"x": points[:, 0], "y": points[:, 1], "class": np.array(["a", "b"])[classes]}
    return cbr.CaseBase.from_table(columns, outcome="class")


shapes = [bands] if quick else [bands, moons, rings]
similarities = {"Euclidean": "euclidean", "Linear map": Linear(loss="energy"), "SNN": "snn"}
figure, axes = plt.subplots(
    len(shapes), 3, figsize=(10, 3.1 * len(shapes)), layout="constrained", squeeze=False
)
for shape, row in zip(shapes, axes, strict=True):
    cases, new = cases_of(*shape(120, 0)), cases_of(*shape(1000, 1))
    for (name, similarity), ax in zip(similarities.items(), row, strict=True):
        engine = cbr.Engine(cases, similarity, k=None)
        title = f"{name}: Γ = {engine.total_energy():,}, {cbr.evaluation.score(engine, new):.0%}"
        cbr.plot.energy_map(engine, resolution=30 if quick else 120, ax=ax)
        ax.set(title=title, xlabel="", ylabel="", xticks=[], yticks=[])
        print(f"{shape.__name__}, {title}")
figure.savefig("energy_maps.png", dpi=80)
print("Wrote energy_maps.png")
