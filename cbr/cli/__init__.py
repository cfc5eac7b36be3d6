"""The command line. Each command is a `run_NAME(args)` in `commands`, which calls and prints.

A command's module is imported only when it runs, so that `cbr --help` loads no numerical library.
"""

import importlib
import sys
from collections.abc import Sequence

from cbr.cli import arguments, bars, running

__all__ = ["main"]

# The modules of the commands that share one.
_MODULES = dict.fromkeys(["retain", "update", "add_column", "revise", "mark", "purge"], "changing")
_MODULES |= dict.fromkeys(["info", "export", "plugins"], "inspecting")
_MODULES |= dict.fromkeys(["ask", "counterfactuals"], "consulting")


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line. Errors are printed, not raised.

    Args:
        argv: the words after `cbr`; by default the process's own.

    Returns:
        The exit status.
    """
    return running.guarded(lambda: _run(sys.argv[1:] if argv is None else list(argv)))


def _run(words: list[str]) -> None:
    args = arguments.parse(words)
    with running.bounded(args.threads, args.memory), bars.drawn():
        name = args.command.replace("-", "_")
        module = importlib.import_module(f"cbr.cli.commands.{_MODULES.get(name, name)}")
        getattr(module, f"run_{name}")(args)
