"""A server's long work on its model. It runs on threads of one process, which the workers call.

Nothing here has a name on the disk, so jobs end with their server, however that ends.
"""

import copy
import json
import logging
import secrets
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

import attrs

from cbr import progress
from cbr.cycle import Engine
from cbr.cycle.inner import Change, State, apply_change, engine_at, journal_of, state_of
from cbr.errors import CBRError, InputError, StorageError, shown
from cbr.maintenance import Plan
from cbr.maintenance.plans.plan import apply_scored
from cbr.serve import limits, replies, work
from cbr.serve.errors import UNEXPECTED, Refusal
from cbr.serve.lineage import continues

# How long an idle server takes to notice a purge. A look at an unchanged file costs microseconds.
WATCH_SECONDS = 1.0
_UNDER_WAY = ("running", "cancelling")


class _Cancelled(BaseException):
    """No `Exception`, so that nothing on the way up takes it for a fault of its own."""


class _Job:
    """One piece of work. `lock` is held from its last chance to be cancelled until it is done."""

    def __init__(self, kind: str, options: dict[str, Any], version: str) -> None:
        self.lock = threading.Lock()
        self.loops: dict[str, tuple[int, int]] = {}
        self.plan: Plan | None = None
        self.reversal: Change | None = None
        # The length of the history once the job, or its plan, had changed the model.
        self.changed_at: int | None = None
        self.facts = replies.Job(
            id=secrets.token_hex(8),
            kind=kind,
            options=options,
            version=version,
            started=time.time(),
            state="running",
            step=None,
            progress=None,
            error=None,
        )
        # An audit has a row for each case, so results go to a file: SQLite's nameless kind.
        self.results = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self.results.close)

    def _track(self, label: str, done: int, total: int) -> None:
        if done >= total:
            self.loops.pop(label, None)
        else:
            self._stop_if_cancelled()
            self.loops[label] = done, total

    def _stop_if_cancelled(self) -> None:
        if self.facts["state"] == "cancelling":
            raise _Cancelled

    def run(
        self, engine: Engine, options: dict[str, Any], check_model: Callable[[], object]
    ) -> None:
        """One transaction, so a job that fails or is cancelled has changed nothing."""
        try:
            with ExitStack() as finishing:
                with engine.transaction(), progress.listening(self._track):
                    check_model()  # it may have been replaced during the wait for its lock
                    self._stop_if_cancelled()
                    product = work.KINDS[self.facts["kind"]](engine, **options)
                    finishing.enter_context(self.lock)
                    self._stop_if_cancelled()
                    self._store(product)
                    if product.reversal:
                        self.changed_at = len(state_of(engine).history)
                self.facts["state"] = "done"
        except _Cancelled:
            self.facts["state"] = "cancelled"
        except BaseException as error:  # a plugin's `sys.exit` too, or it would stay "running"
            if not isinstance(error, CBRError):
                logging.getLogger("cbr.serve").exception("A job failed.")
            with self.lock:
                self.facts["error"] = str(error) if isinstance(error, CBRError) else UNEXPECTED
                self.facts["state"] = "failed"

    def _store(self, product: work.Product) -> None:
        parts = {"result": product.result, **product.parts}
        try:
            with self.results as db:
                db.execute("PRAGMA cache_size = 1")  # or the pages would stay in memory
                db.execute("CREATE TABLE parts (name TEXT PRIMARY KEY, json TEXT)")
                rows = ((name, json.dumps(part)) for name, part in parts.items())
                db.executemany("INSERT INTO parts VALUES (?, ?)", rows)
        except sqlite3.Error as error:
            raise StorageError(
                f"The result could not be stored ({error}). Make room for temporary files."
            ) from None
        self.plan = product.plan
        self.reversal = product.reversal

    def is_undoable(self, state: State) -> bool:
        """Whether the model is still the one that the job made. Cases may have changed."""
        if self.reversal is None or self.facts["state"] != "done":
            return False
        since = list(state.history)[self.changed_at :]
        return not any(event.action in work.MODEL_ACTIONS or "k" in event.detail for event in since)

    def part(self, name: str) -> Any:
        query = "SELECT json FROM parts WHERE name = ?"
        found = self.results.execute(query, [name]).fetchall()
        return json.loads(found[0][0]) if found else None

    def cancel(self) -> None:
        with self.lock:
            if self.facts["state"] == "running":
                self.facts["state"] = "cancelling"

    def discard(self) -> None:
        """Stop it, and give up its result at once, whoever still holds the job."""
        self.cancel()
        with self.lock:
            self.results.close()
            self.plan = None
            self.reversal = None

    def report(self) -> replies.Job:
        """Nested loops each fill the current step of the loop around them."""
        facts = self.facts.copy()
        if facts["state"] in _UNDER_WAY and (loops := self.loops.copy()):
            share = 0.0
            for done, total in reversed(loops.values()):
                share = (done + share) / total
            facts.update({"step": next(iter(loops)), "progress": share})
        return facts


class Jobs:
    """The jobs on a live engine. Any thread may start, read or cancel one."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._lock = threading.RLock()
        self._jobs: list[_Job] = []
        self._state: State | None = None
        self._watcher: threading.Thread | None = None

    def _current(self) -> list[_Job]:
        """The only way to the jobs, the newest first. A purge or another model ends them all."""
        with self._lock:
            state = None
            try:
                state = journal_of(self._engine).current()
            finally:
                if self._jobs and not (self._state and state and continues(self._state, state)):
                    while self._jobs:
                        self._jobs.pop().discard()
                self._state = state
            oldest = time.time() - limits.JOB_SECONDS
            self._jobs = [
                job
                for job in self._jobs
                if job.facts["started"] > oldest or job.facts["state"] in _UNDER_WAY
            ]
            return self._jobs.copy()

    def _having(self, **facts: object) -> list[_Job]:
        wanted = {name: value for name, value in facts.items() if value is not None}
        return [job for job in self._current() if wanted.items() <= job.facts.items()]

    def _one(self, **facts: str | None) -> _Job:
        if found := self._having(**facts):
            return found[0]
        which = f"finished {facts['kind']}" if "kind" in facts else "job"
        named = "" if facts["id"] is None else f" {shown(facts['id'])}"
        raise Refusal(
            404,
            "unknown_job",
            f"There is no {which}{named}. Start a new job: one lasts until the server stops, a "
            "case is purged or the model is replaced.",
        )

    def _arguments(self, kind: str, options: dict[str, Any]) -> dict[str, Any]:
        """A plan goes on from the one that it names, and a map from the last, if those are kept."""
        arguments = {name: value for name, value in options.items() if name != "start"}
        if options.get("start") or kind == "map":
            for job in self._having(kind=kind, id=options.get("start"), state="done")[:1]:
                arguments["start"] = job.part("kept" if kind == "plan" else "layout")
        return arguments

    def start(self, kind: str, options: dict[str, Any], version: str) -> replies.Job:
        """Begin the work, unless the same is done or under way on that version of the model.

        A refit makes a new version. Sent again after a lost reply, it must not be done twice, or
        its undo would bring back only the first one's result.
        """
        with self._lock:
            for job in self._having(kind=kind, options=options):
                assert self._state is not None
                is_last_change = job.reversal and job.changed_at == len(self._state.history)
                is_current = is_last_change or job.facts["version"] == version
                if is_current and job.facts["state"] in ("running", "done"):
                    return self.get(job.facts["id"])
            if sum(job.facts["state"] in _UNDER_WAY for job in self._jobs) >= limits.JOBS:
                problem = f"{limits.JOBS} jobs are running. Wait, or cancel one."
                raise Refusal(429, "limit", problem)
            arguments = self._arguments(kind, options)
            # By state, so that a run of cancelled jobs does not push out a result that is in use.
            for state in ("done", "cancelled", "failed"):
                for job in self._having(kind=kind, state=state)[limits.KEPT - 1 :]:
                    self._jobs.remove(job)
            self._jobs.insert(0, job := _Job(kind, options, version))
            assert self._state is not None
            engine = self._engine if kind == "refit" else engine_at(self._state)
            reply = job.report()
            given = (engine, arguments, self._current)
            threading.Thread(target=job.run, args=given, daemon=True).start()
            if self._watcher is None:
                current = weakref.WeakMethod(self._current)
                self._watcher = threading.Thread(target=_watch, args=(current,), daemon=True)
                self._watcher.start()
            return reply

    def recent(self, kind: str | None) -> list[replies.Job]:
        """The newest first, without their results."""
        return [job.report() for job in self._having(kind=kind)]

    def get(self, id: str) -> replies.Job:
        """With its result, once it is done."""
        with self._lock:
            job = self._one(id=id)
            reply = job.report()
            if job.reversal and self._state:
                reply["undoable"] = job.is_undoable(self._state)
            reply["result"] = job.part("result") if reply["state"] == "done" else None
            return reply

    def cancel(self, id: str) -> replies.Job:
        """If the job is past its last step, this waits for it, and the reply says how it ended."""
        self._one(id=id).cancel()
        return self.get(id)

    def part(self, kind: str, name: str, id: str | None = None) -> Any:
        """A part of what a job made, or None. By default it is the latest finished of its kind."""
        with self._lock:
            return self._one(kind=kind, id=id, state="done").part(name)

    def apply(self, id: str) -> int:
        """Follow the plan that a job made, and count the cases in use."""
        with self._engine.transaction():
            job = self._one(kind="plan", id=id, state="done")
            # Otherwise this is the same request again, after a lost reply.
            if job.changed_at != len(state_of(self._engine).history):
                # A plan notes where it was applied, and may be applied again after an undo.
                plan = copy.copy(job.plan)
                assert plan is not None
                try:
                    apply_scored(plan, self._engine, self.part("plan", "result", id)["held_out"])
                except InputError as error:
                    raise Refusal(409, "changed", str(error)) from None
                job.changed_at = len(state_of(self._engine).history)
            return len(self._engine.cases)

    def undo(self, id: str) -> replies.Job:
        """Bring back the model that a refit replaced. Asked again, it does nothing."""
        with self._engine.transaction():
            job = self._one(kind="refit", id=id, state="done")
            if job.reversal:
                if not job.is_undoable(state_of(self._engine)):
                    problem = "The model was changed again since, so this cannot be undone."
                    raise Refusal(409, "changed", problem)
                apply_change(self._engine, attrs.evolve(job.reversal, time=time.time()))
        job.reversal = None
        return self.get(id)


def _watch(current: weakref.WeakMethod[Callable[[], object]]) -> None:
    """Drop outdated jobs though no request comes, for as long as the app exists."""
    while look := current():
        with suppress(CBRError):  # the next request reports it
            look()
        del look
        time.sleep(WATCH_SECONDS)
