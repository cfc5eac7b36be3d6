"""What a save would lose of the model that it replaces.

One rule: each event in the file's history must be in the engine's too. An event is known by its
time. One whose `detail["by"]` is set, as by a fit or a save, was entered by no person, and may go.
"""

from collections import Counter
from collections.abc import Iterable

from cbr import codec
from cbr.cycle.state.snapshot import Event, State

# By action, what a message calls the changes.
_NAMES = {
    "retain": "retained case",
    "revise": "corrected outcome",
    "update": "updated case",
    "tag": "mark",
    "untag": "lifted mark",
    "remove": "removal",
    "prune": "pruned case",
    "restore": "restored case",
    "add_column": "added column",
    "tune": "undone plan",
}


def _unseen(stored: State, state: State) -> list[Event]:
    """The events of `stored` that never happened to `state`."""
    times = state.erased.union(event.time for event in state.history)
    return [event for event in stored.history if event.time not in times]


def entered(events: Iterable[Event]) -> list[Event]:
    """Those that people asked for."""
    return [event for event in events if "by" not in event.detail]


def _content(event: Event, state: State) -> str:
    """Text that is the same for the same change, whenever it was made."""
    values: object = None
    if event.action == "retain":
        values = [state.everything[id] for id in event.ids]
    elif event.action == "add_column":
        values = list(state.everything.columns()[event.detail["column"]])
    elif event.action == "configure" and "similarity" in event.detail["to"]:
        values = event.time  # the history has only the name, which many measures share
    detail = {key: value for key, value in event.detail.items() if key != "by"}
    return codec.canonical([event.action, event.ids, detail, values])


def _unrepeated(events: list[Event], stored: State, state: State) -> list[Event]:
    """Those that `state` has not made over again, as a script does on its second run."""
    actions = {event.action for event in events}
    own = (event for event in _unseen(state, stored) if event.action in actions)
    repeats = Counter(_content(event, state) for event in own)
    if not repeats:
        return events
    left = []
    for event in events:
        content = _content(event, stored)
        repeats[content] -= 1
        if repeats[content] < 0:
            left.append(event)
    return left


def lost(stored: State, state: State) -> list[Event]:
    """What people entered in `stored`, and `state` lacks."""
    events = entered(_unseen(stored, state))
    purges = [event for event in events if event.action == "purge"]
    others = _unrepeated([event for event in events if event.action != "purge"], stored, state)
    # A purge names no case. It is lost if a case would come back, or an id be free again.
    return others if stored.retired <= state.retired else others + purges


def described(events: Iterable[Event]) -> str:
    """Such as "2 retained cases, 1 mark and 1 applied plan"."""
    counts: Counter[str] = Counter()
    plans = set()
    for event in events:
        if plan := event.detail.get("plan"):
            counts["applied plan"] += plan not in plans
            plans.add(plan)
        elif event.action == "configure":
            counts["changed setting"] += len(event.detail["to"])
        else:
            counts[_NAMES.get(event.action, event.action)] += len(event.ids) or 1
    *others, last = (f"{count:,} {name}{'s' * (count > 1)}" for name, count in counts.items())
    return f"{', '.join(others)} and {last}" if others else last
