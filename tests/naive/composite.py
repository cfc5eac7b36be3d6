"""Local measures and their aggregates, one pair at a time, from the definitions."""

import math


def linear(a, b):
    return max(0, 1 - abs(a - b) / 6)


def cosine(a, b):
    if not any(a) or not any(b):
        return float(a == b)
    return max(0, sum(x * y for x, y in zip(a, b, strict=True)) / math.hypot(*a) / math.hypot(*b))


def tversky(a, b):
    whole = len(a & b) + len(a - b) + 0.25 * len(b - a)
    return len(a & b) / whole if whole else 1


def levenshtein(a, b):
    def edits(a, b):
        if not a or not b:
            return len(a + b)
        return min(edits(a[1:], b) + 1, edits(a, b[1:]) + 1, edits(a[1:], b[1:]) + (a[0] != b[0]))

    return 1 - edits(a, b) / max(len(a), len(b))


LOCALS = {
    "linear": linear,
    "less": lambda a, b: 1 if b <= a else linear(a, b),
    "polynomial": lambda a, b: linear(a, b) ** 1.5,
    "exponential": lambda a, b: 0.5 ** (abs(a - b) / 3),
    "sigmoid": lambda a, b: (1 + math.exp(-4)) / (1 + math.exp(4 * (abs(a - b) / 2 - 1))),
    "cyclic": lambda a, b: 1 - min((a - b) % 7, (b - a) % 7) / 3.5,
    "sides": lambda a, b: 0.25 if b < a else float(b - a <= 2),
    "function": lambda a, b: 1 / (1 + abs(a - b) + (a > b)),
    "equality": lambda a, b: float(a == b),
    "table": lambda a, b: {("a", "b"): 0.75}.get((a, b), 1 if a == b else 0.125),
    "string": levenshtein,
    "tversky": tversky,
    "cosine": cosine,
}


def similarity(tree, query, case):
    """A tree is a name, or (aggregate, [(tree, weight) ...]). None if nothing was compared."""
    if isinstance(tree, str):
        known = query[tree] is not None and case[tree] is not None
        return LOCALS[tree](query[tree], case[tree]) if known else None
    aggregate, members = tree
    scored = [(similarity(member, query, case), weight) for member, weight in members if weight]
    scored = [(score, weight) for score, weight in scored if score is not None]
    if not scored:
        return None
    whole = sum(weight for _, weight in scored)
    return {
        "mean": sum(s * w for s, w in scored) / whole,
        "euclidean": math.sqrt(sum(s * s * w for s, w in scored) / whole),
        "geometric": math.prod(s ** (w / whole) for s, w in scored),
        "min": min(scored)[0],
        "max": max(scored)[0],
    }[aggregate]
