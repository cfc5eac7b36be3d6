"""`cbr plugins`."""

from argparse import Namespace

from cbr import registry
from cbr.cli.screen import Screen


def run(args: Namespace) -> None:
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
