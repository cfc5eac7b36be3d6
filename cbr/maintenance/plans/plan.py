"""What a selection proposes. Nothing changes until it is applied."""

import hashlib
import math
from collections.abc import Callable, Set
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import attrs
import numpy as np

from cbr import codec, registry
from cbr.cases import CaseBase, Id
from cbr.cycle import Engine
from cbr.cycle.inner import apply_change, state_of
from cbr.cycle.model import Model
from cbr.cycle.state.snapshot import PRUNED, Change, Event, State
from cbr.errors import InputError, shown, warn
from cbr.lazy import cached_property
from cbr.maintenance.marks import ids_with, set_mark
from cbr.maintenance.plans import plan_file
from cbr.maintenance.plans.plan_file import Record, Tuning
from cbr.maintenance.plans.reasons import explain
from cbr.maintenance.plans.undoing import applied, take_back
from cbr.maintenance.plans.verdicts import Verdicts
from cbr.maintenance.selection.problem import Options, Problem, with_pruned
from cbr.maintenance.selection.repeating import Selection
from cbr.outcomes import outcome_type
from cbr.outputs import PathLike

if TYPE_CHECKING:
    import pandas as pd


def fingerprints(cases: CaseBase) -> tuple[str, str]:
    """Hashes of the ids and values, whatever their codes: without the outcomes, and with them."""
    hashed, found = hashlib.sha256(repr(cases.ids).encode()), []
    for table in (cases.situations, cases.extras):
        for column, _ in sorted(enumerate(table.attributes), key=lambda pair: pair[1].name):
            numbers = table.data[column]
            if column in table.vocabularies:
                codes, inverse = np.unique(numbers, return_inverse=True)
                digests = [codec.digest(table.value(column, code)) for code in codes.tolist()]
                numbers = np.array(digests, np.float64)[inverse]
            hashed.update(np.nan_to_num(numbers + 0.0, nan=np.inf).astype("<f8").tobytes())
        found.append(hashed.hexdigest())
    return _hashed(found[0], cases.outcome_column.name, cases.outcome_column.kind), found[1]


def _hashed(*parts: object) -> str:
    return hashlib.sha256(repr(list(parts)).encode()).hexdigest()


def measure_print(model: Model) -> str:
    """Tells two measures of one name apart by their arguments."""
    return _hashed(repr(model.measure))


def _choice(model: Model, kept: list[Id]) -> str:
    names = registry.name_of(model.measure), registry.name_of(model.reuse.energy)
    return _hashed(*names, *sorted(map(repr, kept)))


def _tuning(model: Model) -> Tuning:
    return model.reuse.k, model.calibration()


def _given(value: Any) -> Any:
    return value


def _classes(cases: CaseBase) -> tuple[list[int], list[str]]:
    """Each case's group, and the groups' names for messages."""
    outcomes = outcome_type(cases)
    groups = outcomes.groups(cases)
    firsts = outcomes.targets(cases.outcomes[np.unique(groups, return_index=True)[1]])
    return groups.tolist(), list(map(outcomes.text, firsts)) if len(firsts) > 1 else []


class Plan:
    """The ids to keep and to remove, and the `k` that validates best on those kept.

    `select` makes one, and `Plan.read` reads one back. To overrule it, move ids between the lists.

    Attributes:
        kept: the ids that stay.
        removed: the ids that are archived.
    """

    def __init__(
        self,
        *,
        kept: list[Id],
        removed: list[Id],
        record: Record,
        before: Callable[[], Tuning],
        curve: Callable[[], dict[int, float]],
        reasons: Callable[[], dict[Id, str]],
        selection: Selection | None,
    ) -> None:
        self.kept, self.removed = kept, removed
        self._record = record
        self._selection = selection
        # Functions, because `cbr.fit` applies a plan and must not pay for these.
        self._before, self._curve, self._reasons = before, curve, reasons

    def __repr__(self) -> str:
        return f"<Plan: keep {len(self.kept)}, remove {len(self.removed)}, k={self.k}>"

    @property
    def k(self) -> int | None:
        """The engine's `k` once the plan is applied."""
        return self._record.after[0]

    @cached_property
    def curve(self) -> "pd.Series":
        """The cross-validated score by size, ending with the whole base.

        Each point repeats the selection without the cases that it is scored on, so the first read
        takes many times as long as the selection did. A plan from a file has the curve only if it
        was read before the plan was written; otherwise it is empty.
        """
        import pandas as pd

        return pd.Series(self._curve(), name="score", dtype=float).sort_index().rename_axis("size")

    @cached_property
    def reasons(self) -> dict[Id, str]:
        """By removed id, a sentence or two on why the case can go."""
        known = self._reasons()
        return {id: known.get(id, plan_file.BY_HAND) for id in self.removed}

    def write(self, path: PathLike) -> None:
        """Write a text file with a line for each case, to be edited and read back.

        Args:
            path: the file, which is replaced.

        Raises:
            InputError: if an edit lost, repeated or invented an id, or emptied a class.
        """
        plan_file.check(self.kept, self.removed, self._record)
        curve = self.curve.to_dict() if "curve" in self.__dict__ else {}
        contents = self.kept, self.removed, self.reasons, self._record, self._before(), curve
        plan_file.write(path, plan_file.Contents(*contents))

    @classmethod
    def read(cls, path: PathLike) -> Self:
        """Read a plan that `write` wrote. Edits may move cases between keep and remove.

        Args:
            path: the file.

        Returns:
            The plan, as edited.

        Raises:
            InputError: if the file is damaged, or an edit does more. The line is named.
        """
        found = plan_file.read(path)
        return cls(
            kept=found.kept,
            removed=found.removed,
            record=found.record,
            before=partial(_given, found.before),
            curve=partial(_given, found.curve),
            reasons=partial(_given, found.reasons),
            selection=Selection.from_data(codec.decode(found.record.selection, registry.rebuild)),
        )

    def _check(self, cases: CaseBase) -> Record:
        """The record for these cases, which may have had outcomes corrected."""
        record, (situations, base) = self._record, fingerprints(cases)
        if base != record.base:
            if situations != record.situations:
                raise InputError(
                    "The case base has changed since this plan was made, by more than corrected "
                    "outcomes, so the plan is refused. Select again, with this plan as the start."
                )
            groups, classes = _classes(cases)
            record = attrs.evolve(record, base=base, groups=groups, classes=classes, tuned_for="")
        plan_file.check(self.kept, self.removed, record)
        return record

    @property
    def _name(self) -> str:
        return _hashed(self._record.situations, *sorted(map(repr, self.kept)))[:16]

    def _is_as_proposed(self, model: Model) -> bool:
        return _choice(model, self.kept) == self._record.proposed_for

    def apply(self, engine: Engine) -> None:
        """Archive the removed cases, set `k`, and store the pins and bans, as one transaction.

        What people did since the plan was drawn stands: a case that was pinned or restored is kept,
        one that was banned is dropped, and a `k` that was configured stays.

        `k` is validated again if the plan was edited or overruled, outcomes were corrected since,
        or it was made for another similarity or energy.

        Args:
            engine: with the cases that the plan was made for.

        Raises:
            InputError: if cases have come, gone or changed, or a class would be empty.
        """
        self._apply(engine, {"plan": self._name})

    def _overruled(self, state: State, since: Verdicts) -> tuple[set[Id], set[Id]]:
        """The cases to keep and those to drop as wrong, once later verdicts have had their say."""
        record = self._record
        # A mark that the plan knew of may be edited away. An undated plan gives way to them all.
        known = [] if record.drawn is None else record.pinned + record.dropped
        unmarked = set(record.ids).difference(known)
        pinned = since.given("pinned") | (ids_with(state, "pinned") & unmarked)
        banned = since.given("banned") | (ids_with(state, "banned") & unmarked)
        restored = {id for id in since.ids("restore") if id in state.index.cases}
        kept = (pinned | restored | set(self.kept)) - banned
        cleared = since.given("confirmed") | since.ids("revise") | since.lifted("banned")
        wrong = (set(record.dropped) - (cleared - ids_with(state, "banned"))) | banned
        return kept.intersection(record.ids), (wrong - kept).intersection(record.ids)

    def _apply(self, engine: Engine, detail: dict[str, str], score: object = None) -> None:
        """`detail` goes into each event of the history, and a `score` into the last."""
        state_of(engine)
        with engine.transaction():
            state = state_of(engine)
            model = state.model
            index = (with_pruned(state) if self._record.reconsidered else state).index
            record = self._check(index.cases)
            since = Verdicts(state, math.inf if record.drawn is None else record.drawn)
            kept, wrong = self._overruled(state, since)
            plan_file.check(list(kept), list(set(record.ids) - kept), record)
            choice = _choice(model, list(kept))
            if choice != record.tuned_for or since.refitted:
                ks = [self.k] if choice == self._record.tuned_for else None
                ks = [model.reuse.k] if since.set_k else ks
                problem = Problem(index, model.reuse, Options(random_state=model.seed))
                tuned = problem.tuned(np.sort(index.cases.positions(list(kept))), ks)
                record = attrs.evolve(record, tuned_for=choice, after=(tuned.k, tuned.calibration))

            def ordered(ids: Set[Id]) -> list[Id]:
                return [id for id in record.ids if id in ids] if ids else []

            pins = kept.intersection(record.pinned) - since.lifted("pinned")
            set_mark(engine, ordered(ids_with(state, "pinned") - kept), "pinned", False, detail)
            set_mark(engine, ordered(ids_with(state, "banned") & kept), "banned", False, detail)
            set_mark(engine, ordered(pins), "pinned", True, detail)
            set_mark(engine, ordered(wrong), "banned", True, detail)
            # A dropped case is taken to be wrong, so unlike a pruned one it teaches nothing later.
            staying = kept | wrong
            active = set(state.index.cases.ids)
            apply_change(engine, Change("restore", ordered(staying - active), detail=detail))
            apply_change(engine, Change("remove", ordered(wrong), detail=detail))
            after = model.tuned(*record.after).selected_by(self._selection)
            last: dict[str, object] = {**detail, "k": model.reuse.k}
            if score is not None:
                last |= {"new_k": after.reuse.k, "held_out": score}
            leaving = ordered(active - staying)
            apply_change(engine, Change("prune", leaving, model=after, detail=last))
            if moved := ordered(kept.symmetric_difference(self.kept)):
                warn(
                    "These cases were pinned, banned or restored after the plan was drawn, which "
                    f"overrules it: {shown(moved)}."
                )
        self._record = record
        self._before = partial(_tuning, model)

    def undo(self, engine: Engine) -> None:
        """Bring the removed cases back, and the earlier `k`, pins and bans. Later changes stay.

        Args:
            engine: one that the plan was applied to, in any process.

        Raises:
            InputError: if the plan is not applied to it.
        """
        state_of(engine)
        with engine.transaction():
            state = state_of(engine)
            events = applied(state, self._name) or self._unnamed(state)
            if not events:
                raise InputError("The plan is not applied to this engine, so it cannot be undone.")
            take_back(engine, events, *self._before())

    def _unnamed(self, state: State) -> list[Event]:
        """The events of a plan in format 1, which left no name in the history."""
        dropped, name = set(self._record.dropped), {"plan": self._name}
        pruned = set(state.everything.id_list.take(np.flatnonzero(state.status == PRUNED)))
        # A dropped case may have been removed by hand, so the others show if it was applied.
        if self._record.situations or pruned.isdisjoint(set(self.removed) - dropped):
            return []
        steps = ("prune", self.removed), ("remove", self._record.dropped)
        time = max(event.time for event in state.history if event.action == "prune")
        return [Event(time, action, tuple(ids), name) for action, ids in steps]


def apply_in_fit(plan: Plan, engine: Engine) -> None:
    """Apply a plan that no person had a hand in, so that a save may replace its events."""
    plan._apply(engine, {"plan": plan._name, "by": "fit"})


def apply_scored(plan: Plan, engine: Engine, score: object) -> None:
    """Apply a plan, and note in the history the held-out score that a person was shown."""
    plan._apply(engine, {"plan": plan._name}, score)


def propose(
    state: State,
    kept: np.ndarray,
    after: Tuning,
    options: Options,
    curve: Callable[[], dict[int, float]],
    reconsidered: bool,
) -> Plan:
    """The plan that keeps those positions. It pickles if the state and `curve` do."""
    cases, model = state.index.cases, state.model
    ids = cases.id_list.take(kept.tolist())
    (groups, classes), choice = _classes(cases), _choice(model, ids)
    situations, base = fingerprints(cases)
    selection = Selection.of(options)
    # A plan file is read without any plugin, so it names only a built-in method.
    built_in = (
        selection and type(options.method).__module__.startswith("cbr.") and selection.to_data()
    )
    record = Record(
        base=base,
        ids=cases.ids,
        groups=groups,
        classes=classes,
        dropped=options.drop,
        proposed_for=choice,
        tuned_for=choice,
        after=after,
        situations=situations,
        pinned=options.keep,
        reconsidered=reconsidered,
        similarity=registry.name_of(model.measure),
        measure=measure_print(model),
        energy=registry.name_of(model.reuse.energy),
        seed=model.seed,
        selection=codec.encode(built_in, registry.describe) if built_in else None,
        drawn=max((event.time for event in state.history), default=0.0),
    )
    return Plan(
        kept=ids,
        removed=cases.id_list.take(np.delete(np.arange(len(cases)), kept).tolist()),
        record=record,
        before=partial(_tuning, model),
        curve=curve,
        reasons=partial(explain, state.index, model.tuned(*after), kept, options.drop),
        selection=selection,
    )
