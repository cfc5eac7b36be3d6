"""`cbr configure`."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial

from cbr.cli import inputs
from cbr.cli.flags import UsageError
from cbr.cli.screen import Screen
from cbr.cycle.inner import SETTINGS
from cbr.storage import connect
from cbr.views import models

_PLUGINS: dict[str, Callable[[str], object]] = {
    "similarity": inputs.similarity,
    "reuse": partial(inputs.plugin, "energy"),
    "adapt": partial(inputs.plugin, "adapt"),
    "retain": partial(inputs.plugin, "retain"),
}


def run_configure(args: Namespace) -> None:
    with connect(args.model) as engine:
        settings = {name: value for name, value in vars(args).items() if name in SETTINGS}
        settings |= inputs.case_options(args, engine.cases)
        if not settings and not args.refit:
            raise UsageError("Give a setting to change, or --refit. See 'cbr configure --help'.")
        for name in _PLUGINS.keys() & settings.keys():
            settings[name] = settings[name] and _PLUGINS[name](settings[name])
        with engine.transaction():
            engine.configure(**settings)
            if args.refit:
                engine.refit()
        Screen().fields(models.fields(engine))
