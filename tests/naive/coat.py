"""CoAT, counted from its definition. A case is (situation, outcome)."""

import math
from itertools import product


def same_class(a, b):
    return float(a == b)


def closeness(a, b):
    return -abs(a - b)


def total_energy(cases, sigma_s, sigma_r):
    s = [[sigma_s(a[0], b[0]) for b in cases] for a in cases]
    r = [[sigma_r(a[1], b[1]) for b in cases] for a in cases]
    return sum(
        s[a][b] >= s[a][c] and r[a][b] < r[a][c] for a, b, c in product(range(len(cases)), repeat=3)
    )


def energy(cases, query, outcome, sigma_s, sigma_r):
    with_query = total_energy([*cases, (query, outcome)], sigma_s, sigma_r)
    return with_query - total_energy(cases, sigma_s, sigma_r)


def retrieved(cases, query, sigma_s, k):
    return sorted(cases, key=lambda case: -sigma_s(query, case[0]))[:k]


def kernel_energy(cases, query, outcome, key, bandwidth):
    mass = sum(math.exp(key(query, s) / bandwidth) for s, r in cases if r == outcome)
    return -math.log(mass) if mass else math.inf
