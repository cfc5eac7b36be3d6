"""One model file in service: what every route works with."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypeVar

import numpy as np
from fastapi import Depends, Request

from cbr import resources
from cbr.cycle import Engine
from cbr.cycle.inner import State, engine_at, state_of
from cbr.errors import CBRWarning, InputError
from cbr.outputs import PathLike
from cbr.serve.batching import Lane, committed, solved
from cbr.serve.errors import Refusal
from cbr.serve.jobs import Jobs
from cbr.storage import connect

T = TypeVar("T")


class Service:
    def __init__(self, path: PathLike, *, read_only: bool) -> None:
        self.engine = connect(path)
        self.read_only = read_only
        self.path = Path(path).absolute()
        # Workers get their parent's in place of these two. `links` has the token by one-time code.
        self.jobs = Jobs(self.engine)
        self.links: dict[str, str] = {}
        # Writers wait on a thread of their own, and so never use up those that answer queries.
        self._writer: Lane[Callable[[Engine], Any], Any] = Lane(partial(committed, self.engine))
        self.solve: Lane[dict[str, Any], dict[str, Any]] = Lane(partial(solved, self.engine))

    def state(self) -> State:
        """The model as it is now, with the changes of other processes."""
        return state_of(self.engine)

    def versioned(self) -> tuple[State, str]:
        """The state, and a name for it that every worker agrees on."""
        self.state()  # so that a missing file is reported in the usual words
        written, state = self.path.stat().st_mtime_ns, self.state()
        return state, f"{len(state.history)}-{written:x}"

    def check_writable(self) -> None:
        if self.read_only:
            raise Refusal(403, "read_only", "This server is read-only, so nothing was changed.")

    async def change(self, change: Callable[[Engine], T]) -> T:
        """Run it in a transaction. On return it is on the disk."""
        self.check_writable()
        return await self._writer(change)

    def warm_up(self) -> None:
        """Ask once in each way, so that no client waits for a kernel to compile."""
        resources.configure(precompile=True)
        engine = engine_at(self.state())
        cases = engine.cases
        for whole in cases.situations.take(np.arange(min(len(cases), 1))).rows():
            known = [name for name, value in whole.items() if value is not None][:1]
            part = {name: whole[name] for name in known}
            for query, where in ((whole, None), (part, None), (whole, part)):
                # A model may refuse a query, as one without an outcome does any solve.
                with (
                    suppress(InputError),
                    warnings.catch_warnings(category=CBRWarning, action="ignore"),
                ):
                    for match in engine.retrieve(query, where=where):
                        match.to_dict()
                    solution = engine.solve(query, where=where)
                    solution.to_dict(explain=True)
                    engine.solutions([query, query], where=where)[0].to_dict()
                    solution.to_dict(level=0.9)


async def service_of(request: Request) -> Service:
    return request.app.state.service


Served = Annotated[Service, Depends(service_of)]
