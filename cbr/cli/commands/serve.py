"""`cbr serve`."""

import sys
from argparse import Namespace

from cbr.cli.screen import Screen
from cbr.serve import running


def run_serve(args: Namespace) -> None:
    def announce(url: str, token: str | None, link: str) -> None:
        screen = Screen()
        screen.say(f"Serving {args.model} at {url}{' (read-only)' if args.read_only else ''}")
        if token:
            screen.say(f"Sign in with this link, which works once: {link}")
            screen.say(f"The token, for the API or another browser: {token}")
        else:
            screen.say("Sign in, or call the API, with the token in CBR_TOKEN.")
        screen.say("Ctrl-C stops the server.")
        sys.stdout.flush()

    running.run(
        args.model,
        host=args.host,
        port=args.port,
        workers=args.workers,
        read_only=args.read_only,
        hosts=args.allow_host,
        origins=args.allow_origin,
        announce=announce,
    )
