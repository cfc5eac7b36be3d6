"""`cbr info`."""

import datetime as dt
from argparse import Namespace
from typing import Any

from cbr.cli import describing
from cbr.cli.screen import Screen, cell
from cbr.cycle.state import Event
from cbr.storage import load

_MOST_IDS = 5


def _row(event: Event) -> list[Any]:
    time = dt.datetime.fromtimestamp(event.time, dt.UTC).strftime("%Y-%m-%d %H:%M:%S")
    ids = ", ".join(map(cell, event.ids[:_MOST_IDS]))
    if len(event.ids) > _MOST_IDS:
        ids += f" and {len(event.ids) - _MOST_IDS:,} more"
    detail = " ".join(f"{name} {cell(value)}" for name, value in event.detail.items())
    return [time, event.action, ": ".join(filter(None, [ids, detail]))]


def run(args: Namespace) -> None:
    screen, engine = Screen(), load(args.model)
    history = engine.history
    screen.fields(describing.model_fields(engine) | {"Changes": f"{len(history):,}"})
    screen.say()
    describing.show_columns(screen, engine.cases)
    describing.show_trials(screen, engine)
    if args.history and history:
        screen.say()
        screen.table(["time (UTC)", "change", "cases"], list(map(_row, history)))
