"""What a selection proposes. Nothing changes until it is applied."""

import hashlib
from collections.abc import Callable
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
from cbr.errors import InputError
from cbr.lazy import cached_property
from cbr.maintenance.marks import ids_with, set_mark
from cbr.maintenance.plans import plan_file
from cbr.maintenance.plans.plan_file import Record, Tuning
from cbr.maintenance.plans.reasons import explain
from cbr.maintenance.plans.undoing import applied, take_back
from cbr.maintenance.selection.by_energy import validated
from cbr.maintenance.selection.problem import Options, Problem, with_pruned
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
    ) -> None:
        self.kept, self.removed, self._record = kept, removed, record
        # Functions, because `cbr.fit` applies a plan and must not pay for these.
        self._before, self._curve, self._reasons = before, curve, reasons
        self._selector: object = None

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

        `k` is validated again if the plan was edited, outcomes were corrected since, or it was made
        for another similarity or energy.

        Args:
            engine: with the cases that the plan was made for.

        Raises:
            InputError: if cases have come, gone or changed, or a class would be empty.
        """
        state_of(engine)
        with engine.transaction():
            state = state_of(engine)
            index = (with_pruned(state) if self._record.reconsidered else state).index
            record, model, active = self._check(index.cases), state.model, state.index.cases
            if (choice := _choice(model, self.kept)) != record.tuned_for:
                problem = Problem(index, model.reuse, Options(random_state=model.seed))
                ks = None if self._record.tuned_for != choice else [self.k]
                tuned = validated(problem, np.sort(index.cases.positions(self.kept)), ks)
                record = attrs.evolve(record, tuned_for=choice, after=(tuned.k, tuned.calibration))
            kept, name = set(self.kept), {"plan": self._name}
            # A dropped case is taken to be wrong, so unlike a pruned one it teaches nothing later.
            wrong = [id for id in record.dropped if id not in kept]
            back = [id for id in self.kept + wrong if id not in active]
            pruned = set(self.removed).difference(wrong)
            set_mark(
                engine,
                [id for id in self.removed if id in ids_with(state, "pinned")],
                "pinned",
                False,
                name,
            )
            set_mark(engine, [id for id in record.dropped if id in kept], "banned", False, name)
            set_mark(engine, [id for id in record.pinned if id in kept], "pinned", True, name)
            set_mark(engine, wrong, "banned", True, name)
            apply_change(engine, Change("restore", back, detail=name))
            apply_change(engine, Change("remove", wrong, detail=name))
            after = attrs.evolve(model.tuned(*record.after), selector=self._selector)
            leaving, detail = [id for id in active if id in pruned], name | {"k": model.reuse.k}
            apply_change(engine, Change("prune", leaving, model=after, detail=detail))
        self._record, self._before = record, partial(_tuning, model)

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
        """The events of a plan that version 0.1.0 applied, which left no name in the history."""
        dropped, name = set(self._record.dropped), {"plan": self._name}
        pruned = set(state.everything.id_list.take(np.flatnonzero(state.status == PRUNED)))
        # A dropped case may have been removed by hand, so the others show if it was applied.
        if self._record.situations or pruned.isdisjoint(set(self.removed) - dropped):
            return []
        steps = ("prune", self.removed), ("remove", self._record.dropped)
        return [Event(0, action, tuple(ids), name) for action, ids in steps]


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
    )
    return Plan(
        kept=ids,
        removed=cases.id_list.take(np.delete(np.arange(len(cases)), kept).tolist()),
        record=record,
        before=partial(_tuning, model),
        curve=curve,
        reasons=partial(explain, state.index, model.tuned(*after), kept, options.drop),
    )
