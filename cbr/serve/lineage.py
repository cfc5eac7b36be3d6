"""Whether a model file still holds the model that it held, changed or not."""

from collections.abc import Iterator
from itertools import zip_longest

import numpy as np

from cbr.cases import CaseBase
from cbr.cycle.inner import State


def _columns(cases: CaseBase) -> Iterator[object]:
    """By value, since a file that is written anew may code them differently."""
    yield cases.ids
    for table in (cases.situations, cases.extras):
        for j, attribute in enumerate(table.attributes):
            yield attribute.name, table.values(j)


def continues(old: State, new: State) -> bool:
    """Whether changes other than a purge lead from one state to the other."""
    if new is old:
        return True
    known = len(old.history)
    # Each change adds to the history, so a new state without one is another model.
    if len(new.retired) != len(old.retired) or len(new.history) <= known:
        return False
    if known:
        return new.history[known - 1].time == old.history[known - 1].time
    # With no history in common, all that no change has touched must be the same.
    refitted = old.model.provisional or any(
        event.action in ("refit", "configure") for event in new.history
    )
    if not refitted and repr(old.model.measure) != repr(new.model.measure):
        return False
    edited = {
        id for event in new.history if event.action in ("revise", "update") for id in event.ids
    }
    rest = np.flatnonzero([id not in edited for id in old.everything])
    if len(new.everything) < len(old.everything):
        return False
    pairs = zip_longest(*(_columns(each.everything.take(rest)) for each in (old, new)))
    return all(ours == theirs for ours, theirs in pairs)
