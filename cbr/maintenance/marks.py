"""An expert's verdicts on cases, which are stored with the model."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, get_args

import numpy as np

from cbr.cases import Id
from cbr.cases.casebase import to_ids
from cbr.cycle.engine import Engine
from cbr.cycle.inner import apply_change, state_of
from cbr.cycle.state.snapshot import CONFIRMED, REVISED, Change, State
from cbr.errors import check_choice

Mark = Literal["pinned", "banned", "confirmed"]
_OPPOSITES: dict[Mark, Mark] = {"pinned": "banned", "banned": "pinned"}


def ids_with(state: State, name: Mark) -> frozenset[Id]:
    check_choice("mark", name, get_args(Mark))
    return state.tags.get(name, frozenset())


def set_mark(
    engine: Engine, ids: list[Id], name: Mark, on: bool, detail: Mapping[str, Any] | None = None
) -> None:
    """Within a transaction. Only the cases that it changes go into the history."""
    state = state_of(engine)
    having = ids_with(state, name)
    if name == CONFIRMED and not on:
        having |= state.tags.get(REVISED, frozenset())
    state.everything.positions(ids)
    steps = [("tag" if on else "untag", name, [id for id in ids if (id in having) != on])]
    if on and name in _OPPOSITES:
        other = _OPPOSITES[name]
        steps.append(("untag", other, [id for id in ids if id in state.tags.get(other, ())]))
    for action, tag, changed in steps:
        apply_change(engine, Change(action, changed, detail={**(detail or {}), "name": tag}))


def mark(engine: Engine, ids: Id | Iterable[Id], name: Mark) -> None:
    """Record a verdict on some cases. No case comes or goes until a plan is applied.

    Args:
        engine: the engine that stores the mark.
        ids: of active or archived cases.
        name: "pinned", which plans and budgets keep; "banned", which plans drop; or "confirmed",
            whose outcome is right, so that it decides an identical query and is no suspect. A pin
            lifts a ban, and a ban a pin.

    Raises:
        InputError: if the name or an id is unknown.

    Examples:
        >>> import cbr
        >>> engine = cbr.Engine(cbr.CaseBase.from_table({"x": range(6), "y": [*"aaabbb"]}, "y"))
        >>> mark(engine, [0, 5], "pinned")
        >>> cbr.maintenance.select(engine, 2).kept
        [0, 5]
    """
    state_of(engine)
    with engine.transaction():
        set_mark(engine, to_ids(ids), name, True)


def unmark(engine: Engine, ids: Id | Iterable[Id], name: Mark) -> None:
    """Take a mark off some cases. Those that lack it are left alone.

    Taking "confirmed" off a revised case makes it an ordinary one too.

    Args:
        engine: the engine that stores the mark.
        ids: of active or archived cases.
        name: "pinned", "banned" or "confirmed".

    Raises:
        InputError: if the name or an id is unknown.
    """
    state_of(engine)
    with engine.transaction():
        set_mark(engine, to_ids(ids), name, False)


def marked(engine: Engine, name: Mark) -> list[Id]:
    """List the cases that have a mark.

    Args:
        engine: the engine that stores the marks.
        name: "pinned", "banned" or "confirmed".

    Returns:
        Their ids, active or archived, in the order that they came.

    Raises:
        InputError: if the name is unknown.
    """
    state = state_of(engine)
    positions = state.everything.positions(list(ids_with(state, name)))
    return state.everything.id_list.take(np.sort(positions).tolist())
