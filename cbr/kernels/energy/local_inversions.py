"""The loss under CoAT over each reference's k best cases, as cases join a small base.

Up to a term that all classes share, each ordered pair (a, c) of a reference's cases adds to the
energy of a's class alone (see `class_inversions`). So a case that joins the best k − 1 costs O(k).

among[a, c] and toward[a, t] are keys from the anchor a. seen[a, t] and itself[t] are from the
reference t, and seen is −inf for a case that t may not retrieve. near (references, k) lists each
reference's best cases, the earlier first in a tie, and near_seen their keys, padded with −inf.
"""

from typing import Any

import numpy as np

from cbr.kernels.energy.selection import LOG, fast_exp, fast_log
from cbr.kernels.jit import U, kernel

_F, _I = np.float32, np.int32


@kernel
def relist(
    case: int,
    sign: int,
    chosen: np.ndarray,
    seen: np.ndarray,
    near: np.ndarray,
    near_seen: np.ndarray,
    stale: np.ndarray,
) -> None:
    """Mend the lists for a case that has joined (sign 1) or left (−1) the rising `chosen`."""
    last = near.shape[1] - 1
    for t in range(len(near)):
        key, bar, worst = seen[case, t], near_seen[t, last], near[t, last]
        if key == -np.inf or key < bar or (key == bar and case > worst):
            continue
        stale[t], slot, newcomer = True, last, case
        if sign > 0:
            while slot and (key, -case) > (near_seen[t, slot - 1], -np.int64(near[t, slot - 1])):
                near[t, slot], near_seen[t, slot] = near[t, slot - 1], near_seen[t, slot - 1]
                slot -= 1
        else:
            for at in range((near[t] == case).argmax(), last):
                near[t, at], near_seen[t, at] = near[t, at + 1], near_seen[t, at + 1]
            key = _F(-np.inf)
            for c in chosen:
                other = seen[U(c), U(t)]
                if (other > key) & ((other < bar) | ((other == bar) & (c > worst))):
                    key, newcomer = other, c
        near[t, slot], near_seen[t, slot] = newcomer, key


@kernel
def tally(
    stale: np.ndarray, classes: np.ndarray, keys: Any, lists: Any, tallies: np.ndarray
) -> None:
    """tallies[t, 0] and [t, 1] = each class's energy and count over t's best k − 1. O(k²) each."""
    among, toward, _, itself = keys
    near, near_seen = lists
    kinds, row = np.empty(near.shape[1], _I), np.empty(near.shape[1], _F)
    for t in stale:
        tallies[t], size = 0, U(0)
        for slot in range(near.shape[1] - 1):
            kinds[slot] = classes[near[t, slot]]
            size += U(near_seen[t, slot] > -np.inf)
        for slot in range(size):
            a, own, a_seen = near[t, slot], kinds[slot], near_seen[t, slot]
            a_toward, total = toward[a, t], -_I(a_seen >= itself[t])
            for c in range(size):
                row[c] = among[a, near[t, c]]
            for c in range(size):
                against = _I(row[c] >= a_toward) + _I(near_seen[t, c] >= a_seen)
                total = _I(total + (-_I(row[c] <= a_toward) if kinds[c] == own else against))
            tallies[t, 0, own] += total
            tallies[t, 1, own] += 1


@kernel
def joining_losses(
    cases: np.ndarray,
    chosen: np.ndarray,
    classes: np.ndarray,
    keys: Any,
    lists: Any,
    tallies: np.ndarray,
    terms: Any,
    out: np.ndarray,
) -> float:
    """out[i] = the loss with cases[i] added. Returns the loss with none.

    Each reference takes all the cases at once, and its own k-th after them, in loops that
    vectorise. O(cases × references × (k + classes among the k)).
    """
    among, toward, seen, itself = keys
    near, near_seen = lists
    truth, importance, tilts, temperature, smoothing, loss = terms
    last, own = near.shape[1] - 1, len(cases)
    lanes = U((own + 8) // 8 * 8)
    cases = np.concatenate((cases, np.zeros(np.int64(lanes) - own, cases.dtype)))
    places = np.zeros(len(among), np.uint32)
    to_chosen, from_chosen = np.empty((len(chosen), lanes), _F), np.empty((len(chosen), lanes), _F)
    for place, a in enumerate(chosen):
        places[a] = place
        for j in range(lanes):
            to_chosen[place, j], from_chosen[place, j] = among[cases[j], a], among[a, cases[j]]
    towards, seens = toward[cases].T.copy(), seen[cases].T.copy()
    kinds, selves = classes[cases], np.array([among[c, c] for c in cases])
    mine, energies = np.empty(lanes, _I), np.empty((len(tilts), lanes), _I)
    least, total, right = np.empty(lanes, _I), np.empty(lanes, _F), np.empty(lanes, _F)
    sums, biases, slopes = np.zeros(lanes), tilts[kinds], np.empty(lanes, _F)
    kept, floor = _F(1 - smoothing), _F(smoothing / len(tilts) + 1e-30)
    present, order = np.empty(len(tilts), np.uint32), cases.astype(_I)
    for t in range(U(len(near))):
        size, count, kth, bar = 0, 0, near[t, last], near_seen[t, last]
        towards[t, own], seens[t, own] = toward[kth, t], bar
        kinds[own], selves[own], biases[own] = classes[kth], among[kth, kth], tilts[classes[kth]]
        short = bar == -np.inf  # so there is no k-th, and its lane must add nothing
        if short:
            kinds[own], biases[own] = -1, 0
        for r in range(U(len(tilts))):
            present[count] = r
            size, count = size + tallies[t, 1, r], count + (tallies[t, 1, r] > 0)
        for j in range(lanes):
            mine[j] = -_I(selves[j] <= towards[t, j]) - _I(seens[t, j] >= itself[t])
        for i in range(count):
            r, energy = present[i], tallies[t, 0, present[i]]
            for j in range(lanes):
                energies[r, j] = energy
        for slot in range(U(size)):
            a = near[t, slot]
            to_chosen[places[a], own], from_chosen[places[a], own] = among[kth, a], among[a, kth]
            if short:
                from_chosen[places[a], own] = -np.inf
        for slot in range(U(size)):
            a, a_seen = near[t, slot], near_seen[t, slot]
            place, kind, a_toward = places[a], classes[a], toward[a, t]
            for j in range(lanes):
                to_a, from_a = to_chosen[place, j], from_chosen[place, j]
                same = kinds[j] == kind
                within = _I(to_a <= towards[t, j]) + _I(from_a <= a_toward)
                at_case = _I(to_a >= towards[t, j]) + _I(a_seen >= seens[t, j])
                at_a = _I(from_a >= a_toward) + _I(seens[t, j] >= a_seen)
                mine[j] += _I(0) if same else _I(at_case)
                energies[U(kind), j] += _I(-within) if same else _I(at_a)
        # A case's class is counted on its own, with what the others of that class bring.
        for i in range(count):
            r = present[i]
            for j in range(lanes):
                mine[j] += energies[r, j] if kinds[j] == r else _I(0)
        mine[own] += 2**30 * short
        for j in range(lanes):
            least[j], slopes[j] = mine[j], 1 / (temperature * (size + 1) ** 2)
        slopes[own] = 1 / (temperature * max(1, size + 1 - short) ** 2)
        for i in range(count):
            r = present[i]
            for j in range(lanes):
                least[j] = min(least[j], mine[j] if kinds[j] == r else energies[r, j])
        for j in range(lanes):
            total[j] = biases[j] * fast_exp(slopes[j] * _F(_I(least[j] - mine[j])))
            right[j] = total[j] if kinds[j] == truth[t] else _F(0)
        for i in range(count):
            r = present[i]
            tilt, wanted = tilts[r], _F(r == truth[t])
            for j in range(lanes):
                odds = tilt * fast_exp(slopes[j] * _F(_I(least[j] - energies[r, j])))
                odds = _F(0) if kinds[j] == r else odds
                total[j] += odds
                right[j] += wanted * odds
        for j in range(lanes):
            share = right[j] / (total[j] + _F(1e-30))
            total[j] = -fast_log(kept * share + floor) if loss == LOG else _F(1) - share
        before, without = _I(0 if short else kth), total[own]
        for j in range(lanes):
            taken = (seens[t, j] > bar) | ((seens[t, j] == bar) & (order[j] < before))
            sums[j] += importance[t] * (total[j] if taken else without)
    out[:] = sums[:own]
    return sums[own]
