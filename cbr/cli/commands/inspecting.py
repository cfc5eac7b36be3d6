"""The commands that show what a model holds, and which plugins there are."""

from argparse import Namespace
from pathlib import Path

from cbr import onnx, registry
from cbr.cli import describing, inputs, outputs
from cbr.cli.screen import Screen
from cbr.errors import InputError, PluginError, warn
from cbr.storage import export, load
from cbr.storage.files import load_cases
from cbr.views import models


def run_info(args: Namespace) -> None:
    screen = Screen()
    try:
        fields = models.fields(engine := load(args.model))
    except PluginError as error:
        warn(f"The settings are not shown. {error.__cause__}")
        fields = models.fields(engine := load_cases(args.model))
        fields = {name: fields[name] for name in ("Cases", "Outcome")}
    history = engine.history
    screen.fields(fields | {"Changes": f"{len(history):,}"})
    screen.say()
    describing.show_columns(screen, engine.cases)
    describing.show_trials(screen, engine)
    if "Similarity" in fields and (record := models.track_record(engine)).rows:
        screen.say()
        screen.table(*record)
    if args.history and history:
        screen.say()
        screen.table(*models.history(engine))


def run_export(args: Namespace) -> None:
    if Path(args.output or "").suffix.lower() == ".onnx":
        _export_onnx(args)
        return
    results = outputs.Results(args, inputs.files_among(args.model), default="csv")
    columns = export(load_cases(args.model))
    with results.opened():
        results.write(list(columns), zip(*columns.values(), strict=True))


def _export_onnx(args: Namespace) -> None:
    if args.format:
        raise InputError(f"--format is for a table of cases, and {args.output} is an ONNX file.")
    outputs.check([args.output], inputs.files_among(args.model))
    onnx.export(load(args.model), args.output)


def run_plugins(args: Namespace) -> None:
    rows = [
        [
            each.name,
            each.kind,
            each.source,
            "Broken: see the warning." if each.error else each.summary,
        ]
        for each in registry.available()
    ]
    Screen().table(["name", "kind", "source", "summary"], rows)
