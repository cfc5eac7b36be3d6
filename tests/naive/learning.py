"""Slow, obvious twins of the learned similarities' kernels and losses."""

import numpy as np


def slopes(function, array, step=1e-6):
    """Central differences of function() in each entry of an array that it reads."""
    found = np.empty(array.shape)
    for index in np.ndindex(array.shape):
        value = array[index]
        array[index] = value + step
        above = function()
        array[index] = value - step
        found[index] = (above - function()) / (2 * step)
        array[index] = value
    return found


def inversions(distances, classes):
    rows = range(len(classes))
    return sum(
        distances[a][b] <= distances[a][c] and classes[a] != classes[b] and classes[a] == classes[c]
        for a in rows
        for b in rows
        for c in rows
    )


def left_out_energy(distances, classes, row, outcome):
    others = [i for i in range(len(classes)) if i != row]
    relabelled = [outcome if i == row else own for i, own in enumerate(classes)]
    without = inversions(distances[np.ix_(others, others)], classes[others])
    return inversions(distances, relabelled) - without


def triplet(distances, classes, hard):
    losses = []
    for a, own in enumerate(classes):
        negatives = distances[a][classes != own].tolist()
        for p in range(len(classes)):
            if p != a and classes[p] == own and negatives:
                beyond = [x for x in negatives if hard or x > distances[a][p]]
                losses.append(max(0, 1 + distances[a][p] - min(beyond, default=max(negatives))))
    return np.mean(losses) if losses else 0


def twin_output(model, network, x, y):
    def halves(features):
        first = model["first"][network][: len(features)]
        hidden = np.tanh(features @ first + model["first_bias"][network])
        return np.split(hidden @ model["second"][network] + model["second_bias"][network], 2)

    (u_x, v_x), (u_y, v_y) = halves(x), halves(y)
    twins = np.tanh(u_x + v_y) + np.tanh(u_y + v_x)
    return twins @ model["last"][network] + model["last_bias"][network]


def paths(model, row):
    """For each tree, the nodes from its root to the row's leaf."""
    features = model["features"].tolist()
    inner = [node for node, feature in enumerate(features) if feature >= 0]
    found, root = [], 0
    for size in model["sizes"].tolist():
        path = [root]
        while features[node := path[-1]] >= 0:
            at = inner.index(node)
            below = row[features[node]] <= model["thresholds"][at]
            path.append(node + 1 if below else root + int(model["rights"][at]))
        found.append(path)
        root += size
    return found


def proximity(first, second):
    return np.mean([a[-1] == b[-1] for a, b in zip(first, second, strict=True)])


def regions(tree, rows, bound):
    """For each row, the first node on its path in a scikit-learn tree with under `bound` cases."""
    found = []
    for on_path in tree.decision_path(rows).toarray():
        path = np.flatnonzero(on_path)
        found.append(next((n for n in path if tree.tree_.n_node_samples[n] < bound), path[-1]))
    return np.array(found)


def forest(model, first, second, share):
    """From the paths of two rows: a share for agreeing verdicts, and the rest for one region."""
    leaves = np.flatnonzero(model["features"] < 0).tolist()
    scores = []
    for a, b in zip(first, second, strict=True):
        low, high = sorted((leaves.index(a[-1]), leaves.index(b[-1])))
        together = not model["begins"][low + 1 : high + 1].any()
        gap = abs(float(model["verdicts"][low]) - float(model["verdicts"][high]))
        scores.append((1 - share) * together + share * (1 - gap if model["ranks"] else gap == 0))
    return np.mean(scores)


def mass(first, second, base):
    """From the paths of two rows, and those of every case of the base."""
    shares = []
    for tree, (a, b) in enumerate(zip(first, second, strict=True)):
        region = [node for node in a if node in b][-1]
        shares.append(np.mean([region in case[tree] for case in base]))
    return 1 - np.mean(shares)
