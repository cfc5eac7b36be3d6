import numpy as np
from sklearn.tree import ExtraTreeClassifier

from cbr.learning.trees.proximity import grow


def test_a_grown_tree_holds_no_view_that_would_keep_its_class_counts_alive():
    rows = np.random.default_rng(0).random((40, 2), np.float32)
    tree = grow(ExtraTreeClassifier(random_state=0), rows, np.arange(40) % 10)
    assert [array.flags.owndata for array in tree] == [True] * 3
