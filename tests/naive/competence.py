"""Competence and influence, by solving everything again. A case is (situation, outcome).

`loss(base, reference)` scores one reference against a list of cases.
"""

from tests.naive import coat


def hinge(energies, truth, margin):
    rival = min(energy for outcome, energy in energies.items() if outcome != truth)
    return max(0, margin + energies[truth] - rival)


def coat_hinge(sigma_s, classes, margin, k=None, sigma_r=coat.same_class):
    def loss(base, reference):
        near = coat.retrieved(base, reference[0], sigma_s, k)
        energies = {r: coat.energy(near, reference[0], r, sigma_s, sigma_r) for r in classes}
        return hinge(energies, reference[1], margin)

    return loss


def competence(cases, kept, loss):
    """Of the kept positions, with every case a reference that never counts itself."""
    losses = [loss([cases[c] for c in kept if c != t], cases[t]) for t in range(len(cases))]
    return -sum(losses) / len(cases)


def influence(cases, kept, loss):
    whole = competence(cases, kept, loss)
    return [whole - competence(cases, [x for x in kept if x != c], loss) for c in kept]


def elimination(cases, loss):
    """The kept positions after each removal of the least influential. A class keeps its last."""
    kept, steps = list(range(len(cases))), []
    while True:
        scores = dict(zip(kept, influence(cases, kept, loss), strict=True))
        free = [c for c in kept if sum(cases[x][1] == cases[c][1] for x in kept) > 1]
        if not free:
            return steps
        kept.remove(min(free, key=lambda c: round(scores[c], 9)))
        steps.append(list(kept))
