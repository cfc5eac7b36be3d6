"""Slow, obvious twins of the reference methods. s[t][c] is the similarity of case c to query t."""

import math
from fractions import Fraction

from tests.naive.coat import energy


def nearest(s, t, among):
    return sorted((c for c in among if c != t), key=lambda c: (-s[t][c], c))


def vote(y, voters):
    counts = [sum(y[other] == y[voter] for other in voters) for voter in voters]
    return y[voters[counts.index(max(counts))]] if voters else None


def enn(s, y):
    everyone = range(len(y))
    return [t for t in everyone if vote(y, nearest(s, t, everyone)[:3]) == y[t]]


def cnn(s, y, order):
    kept = [next(t for t in order if y[t] == label) for label in set(y)]
    while True:
        before = len(kept)
        for t in order:
            if t not in kept and y[nearest(s, t, kept)[0]] != y[t]:
                kept.append(t)
        if len(kept) == before:
            return sorted(kept)


def enemy(s, y, t, among):
    return max((s[t][c] for c in among if y[c] != y[t]), default=float("-inf"))


def local_set(s, y, t, among):
    return {c for c in among if c != t and s[t][c] > enemy(s, y, t, among)}


def relative_cover(s, y):
    everyone = range(len(y))
    reach = [local_set(s, y, t, everyone) | {t} for t in everyone]
    cover = [sum(Fraction(1, len(each)) for each in reach if c in each) for c in everyone]
    return cnn(s, y, sorted(everyone, key=lambda c: -cover[c]))


def icf(s, y):
    kept = enn(s, y)
    while True:
        reach = {t: local_set(s, y, t, kept) for t in kept}
        staying = [c for c in kept if len(reach[c]) <= sum(c in each for each in reach.values())]
        if staying == kept:
            return kept
        kept = staying


def drop3(s, y):
    kept = enn(s, y)

    def solved(base):
        return sum(vote(y, nearest(s, t, base)[:3]) == y[t] for t in range(len(y)))

    for case in sorted(kept, key=lambda t: enemy(s, y, t, kept)):
        without = [c for c in kept if c != case]
        if solved(without) >= solved(kept):
            kept = without
    return kept


def medoids(s, members, count):
    chosen = []
    for _ in range(count):
        free = [c for c in members if c not in chosen]
        chosen.append(
            max(free, key=lambda c: sum(max(s[t][m] for m in [*chosen, c]) for t in members))
        )
    while True:
        home = {t: t if t in chosen else max(chosen, key=lambda m: s[t][m]) for t in members}
        moved = []
        for medoid in chosen:
            cluster = [t for t in members if home[t] == medoid]
            moved.append(max([medoid, *cluster], key=lambda c: sum(s[t][c] for t in cluster)))
        if moved == chosen:
            return sorted(chosen)
        chosen = moved


def solving_edges(s, y, k):
    edges = set()
    for t in range(len(y)):
        edges |= {(c, t) for c in local_set(s, y, t, nearest(s, t, range(len(y)))[:k])}
    return edges


def lead(s, y, t, voters):
    """Under CoAT over those cases: the least energy of a wrong class, less that of t's."""
    cases = [(c, y[c]) for c in voters]
    found = {r: energy(cases, t, r, lambda a, b: s[a][b], lambda a, b: a == b) for _, r in cases}
    right = found.pop(y[t], math.inf)
    return min(found.values(), default=math.inf) - right


def displaced(s, y, base, references, k, classes, coat=False):
    """The case of `base`, other than its last, without which the references lose least."""

    def loss(t, among):
        voters = nearest(s, t, among)[:k]
        more = 1 / (1 + math.exp(lead(s, y, t, voters) / (0.12 * k**2))) if coat else 0
        weights = [(k - rank) ** 2 for rank in range(k)]
        terms = [y[c] == y[t] if classes else y[c] - y[t] for c in voters]
        mean = sum(w * term for w, term in zip(weights, terms, strict=True)) / sum(weights)
        return more + 1 / (1 + math.exp(1.6 * k**0.5 * (mean - 0.5))) if classes else abs(mean)

    free = [c for c in base[:-1] if not classes or sum(y[b] == y[c] for b in base) > 1]
    totals = {c: sum(loss(t, [b for b in base if b != c]) for t in references) for c in free}
    return next(c for c in free if totals[c] <= min(totals.values()) + 1e-10)
