"""Taking back an applied plan, from the events that it left in the history.

Each of a plan's events has its name as `detail["plan"]`. The last, which prunes, has the earlier k.
Those that undo it have the name as `detail["undoing"]`, and the last as `detail["undoes"]`.
"""

from collections.abc import Sequence

import attrs
import numpy as np

from cbr.cases import Id
from cbr.cycle.answering.answers import Calibration
from cbr.cycle.engine import Engine
from cbr.cycle.inner import apply_change, state_of
from cbr.cycle.state.snapshot import ACTIVE, PRUNED, REMOVED, Change, Event, State
from cbr.errors import InputError
from cbr.maintenance.plans.verdicts import Verdicts

# By action: its reverse, and the status that it left a case in.
_REVERSES = {
    "prune": ("restore", PRUNED),
    "remove": ("restore", REMOVED),
    "restore": ("prune", ACTIVE),
    "tag": ("untag", None),
    "untag": ("tag", None),
}


def applied(state: State, name: str | None = None) -> list[Event]:
    """The events of the latest plan that is not undone, or of the latest with that name."""
    undone: list[str] = []
    events: list[Event] = []
    for event in reversed(list(state.history)):
        plan, last = event.detail.get("plan"), "k" in event.detail
        if events and (last or plan != events[0].detail["plan"]):
            break
        if "undoes" in event.detail:
            undone.append(event.detail["undoes"])
        elif last and plan in undone:
            undone.remove(plan)
        elif events or (last and plan is not None and name in (None, plan)):
            events.append(event)
    return events


def _overruled(event: Event, since: Verdicts) -> set[Id]:
    """The cases on which a person has given a verdict that reversing the event would undo."""
    if event.action in ("tag", "untag"):
        return since.lifted(event.detail["name"]) | since.given("pinned") | since.given("banned")
    return since.ids("remove") | since.given("pinned" if event.action == "restore" else "banned")


def take_back(
    engine: Engine, events: Sequence[Event], k: int | None, calibration: Calibration | None
) -> None:
    """Reverse the events, latest first, for the cases that no later change has moved or marked.

    `calibration`, if it is known, is the one that went with that earlier `k`.
    """
    name = events[0].detail["plan"]
    since = Verdicts(state_of(engine), events[0].time)
    for event in events:
        state, (action, left_as) = state_of(engine), _REVERSES[event.action]
        overruled = _overruled(event, since)
        ids = [id for id in event.ids if id in state.everything and id not in overruled]
        if left_as is not None:
            unmoved = state.status[state.everything.positions(ids)] == left_as
            ids = [ids[at] for at in np.flatnonzero(unmoved)]
        detail = {"name": event.detail["name"]} if left_as is None else {}
        apply_change(engine, Change(action, ids, detail=detail | {"undoing": name}))
    state = state_of(engine)
    earlier = state.model.reuse.k if since.set_k else events[0].detail.get("k", k)
    model = state.model.with_k(earlier)
    if calibration is None or earlier != k or since.refitted:
        refitted = state.refitted(model.configured(k=earlier)[0], anew=False).model or model
        model = attrs.evolve(refitted, recipe=model.recipe)
    else:
        model = model.tuned(k, calibration)
    model = attrs.evolve(model.selected_by(None), curated=bool((state.status == PRUNED).any()))
    apply_change(engine, Change("tune", model=model, detail={"undoes": name}))


def undo(engine: Engine) -> None:
    """Take back the latest plan that was applied, with no need of the plan itself.

    Its cases, pins and bans return to where they were, and so does `k`. Later changes stay. Calling
    it again takes back the plan before.

    Args:
        engine: with the archive and the history that it had when the plan was applied.

    Raises:
        InputError: if no plan is applied, or its cases are gone.
    """
    state_of(engine)
    with engine.transaction():
        events = applied(state_of(engine))
        if not events:
            raise InputError("No plan is applied to this engine, so there is none to undo.")
        state = state_of(engine)
        left = {id for id in events[0].ids if id in state.everything}
        if state.model.scales.abridged or state.is_abridged:
            left.difference_update(state.corrections([PRUNED]))  # which outlast the archive
        if events[0].ids and not left:
            raise InputError("The model was saved without its archive, so no plan can be undone.")
        take_back(engine, events, events[0].detail["k"], None)
