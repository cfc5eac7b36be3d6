"""`cbr info`."""

import datetime as dt
from argparse import Namespace
from typing import Any

from cbr.cli import describing
from cbr.cli.screen import Screen, cell
from cbr.cycle.state.snapshot import Event
from cbr.errors import PluginError, warn
from cbr.storage import load
from cbr.storage.files import load_cases

_MOST_IDS = 5


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name}={cell(each)}" for name, each in value.items())
    return cell(value)


def _row(event: Event) -> list[Any]:
    time = dt.datetime.fromtimestamp(event.time, dt.UTC).strftime("%Y-%m-%d %H:%M:%S")
    ids = ", ".join(map(cell, event.ids[:_MOST_IDS]))
    if len(event.ids) > _MOST_IDS:
        ids += f" and {len(event.ids) - _MOST_IDS:,} more"
    detail = " ".join(f"{name} {_text(value)}" for name, value in event.detail.items())
    return [time, event.action, ": ".join(filter(None, [ids, detail]))]


def run(args: Namespace) -> None:
    screen = Screen()
    try:
        fields = describing.model_fields(engine := load(args.model))
    except PluginError as error:
        warn(f"The settings are not shown. {error.__cause__}")
        fields = describing.model_fields(engine := load_cases(args.model))
        fields = {name: fields[name] for name in ("Cases", "Outcome")}
    history = engine.history
    screen.fields(fields | {"Changes": f"{len(history):,}"})
    screen.say()
    describing.show_columns(screen, engine.cases)
    describing.show_trials(screen, engine)
    if args.history and history:
        screen.say()
        screen.table(["time (UTC)", "change", "cases"], list(map(_row, history)))
