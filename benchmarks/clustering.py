"""Semi-supervised clustering: the adjusted Rand index on rows that were not clustered.

Each of five seeds splits a table in two, and labels 300 random pairs of the first half.
"""

import argparse

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.cluster import KMeans
from sklearn.kernel_approximation import Nystroem
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler
from tables import data

import cbr


def tables():
    yield "rings", datasets.make_circles(600, noise=0.06, factor=0.5, random_state=0)
    yield "iris", datasets.load_iris(return_X_y=True)
    yield "wine", datasets.load_wine(return_X_y=True)
    ionosphere = pd.read_csv(data("accuracy/ionosphere.csv")).drop(columns="fold")
    yield "ionosphere", (ionosphere.drop(columns="outcome").to_numpy(), ionosphere["outcome"])
    balance = pd.read_csv(data("files/balance-scale.data"), header=None)
    yield "Balance Scale", (balance.drop(columns=0).to_numpy(float), balance[0])
    yield "digits", datasets.load_digits(return_X_y=True)


def random_links(classes, count, seed):
    rng = np.random.default_rng(seed)
    pairs = np.array([rng.choice(len(classes), 2, replace=False) for _ in range(count)])
    alike = classes[pairs[:, 0]] == classes[pairs[:, 1]]
    return {"must_link": pairs[alike], "cannot_link": pairs[~alike]}


def indices(X, y, pairs, seed):
    known, new, classes, truth = train_test_split(
        X, np.asarray(y), test_size=0.5, stratify=y, random_state=seed
    )
    count, links = len(set(classes)), random_links(classes, pairs, seed)
    scaler = StandardScaler().fit(known)
    known, new = scaler.transform(known), scaler.transform(new)
    kernel = Nystroem(n_components=min(64, len(known)), random_state=seed).fit(known)

    def clustered(similarity, transform=np.asarray, **options):
        clustering = cbr.SimilarityClustering(count, similarity, random_state=seed, **options)
        return clustering.fit(transform(known), **links).predict(transform(new))

    labels = {
        "k-means": KMeans(count, n_init=10, random_state=seed).fit(known).predict(new),
        "linear": clustered("linear"),
        "linear on kernel features": clustered("linear", kernel.transform),
        "snn": clustered("snn"),
        "snn, optimised": clustered("snn", representatives="optimised"),
    }
    return {method: adjusted_rand_score(truth, found) for method, found in labels.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=300)
    pairs = parser.parse_args().pairs
    means = {
        name: pd.DataFrame([indices(X, y, pairs, seed) for seed in range(5)]).mean()
        for name, (X, y) in tables()
    }
    print(pd.DataFrame(means).T.to_string(float_format="{:.2f}".format))


if __name__ == "__main__":
    main()
