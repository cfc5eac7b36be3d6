"""The engine: the whole cycle behind one object."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Self

import numpy as np

from cbr import registry
from cbr.cases import CaseBase, Id
from cbr.cases.aliases import Row, TableLike
from cbr.cases.casebase import to_id, to_ids
from cbr.cases.query.coding import one_query, wishful_queries
from cbr.cases.records import as_data
from cbr.cases.schema import KindSpec
from cbr.cases.values import plain
from cbr.cycle import batch
from cbr.cycle.aliases import Plugin
from cbr.cycle.consult.counterfactuals import Counterfactuals, counterfactuals
from cbr.cycle.consult.questions import first_questions
from cbr.cycle.recipe import SETTINGS, Recipe, Settings, check_settings
from cbr.cycle.retain import Always
from cbr.cycle.retrieve import Match, Retrieval, Scope
from cbr.cycle.solution import Solution
from cbr.cycle.state import changing
from cbr.cycle.state.erasing import purging
from cbr.cycle.state.journal import Journal, MemoryJournal, Transactions
from cbr.cycle.state.receipts import Receipt
from cbr.cycle.state.snapshot import ACTIVE, CONFIRMED, Change, Event, State
from cbr.cycle.stream import periods as by_period
from cbr.energy.coat import total_energy
from cbr.errors import InputError, PluginError, StorageError, shown

if TYPE_CHECKING:
    import pandas as pd

P = ParamSpec("P")
Weights = Mapping[str, float]
Ids = Id | Iterable[Id]


def _taking(
    settings: Callable[P, object],
) -> Callable[[Callable[..., None]], Callable[Concatenate["Engine", CaseBase, P], None]]:
    """Show the settings as a constructor's own arguments, to type checkers and to `help`."""

    def decorate(constructor: Any) -> Any:
        own = inspect.signature(constructor)
        engine, cases, *_ = own.parameters.values()
        parameters = [engine, cases, *inspect.signature(settings).parameters.values()]
        constructor.__signature__ = own.replace(parameters=parameters)
        return constructor

    return decorate


class Engine:
    """Answers queries from a case base, and learns new cases. Threads may share one.

    >>> cases = CaseBase.from_table({"x": [1, 2, 8, 9], "y": ["a", "a", "b", "b"]}, outcome="y")
    >>> engine = Engine(cases)
    >>> engine.solve({"x": 3}).energies
    {'a': 0.0, 'b': 5.0}
    >>> engine.retain({"x": 3}, "a")
    4

    It takes all of `cbr.cycle.Settings`, such as `similarity`, `reuse` and `k`.

    Args:
        cases: the case base.
    """

    @_taking(Settings)
    def __init__(self, cases: CaseBase, *args: Any, **settings: Any) -> None:
        check_cases(cases)
        check_settings(settings)
        self._transactions = Transactions(
            MemoryJournal(State.first(cases, Recipe(*args, **settings)))
        )

    @classmethod
    def _on(cls, journal: Journal) -> Self:
        engine = object.__new__(cls)
        engine._transactions = Transactions(journal)
        return engine

    @property
    def _state(self) -> State:
        """One snapshot. Read it once for a piece of work."""
        return self._transactions.current()

    def _apply(self, change: Change) -> None:
        with self.transaction():
            if change.ids or change.model is not None:
                self._transactions.apply(change)

    def __setattr__(self, name: str, value: object) -> None:
        """A setting that is assigned to would else be ignored in silence."""
        if name in ("cases", *SETTINGS) and not callable(getattr(Engine, name, None)):
            raise AttributeError(f"{name} cannot be assigned to. Settings change by configure().")
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        try:
            model = self._state.model
            names = f"{registry.name_of(model.measure)}, {registry.name_of(model.reuse.energy)}"
            return f"<Engine: {len(self.cases)} cases, {names}, k={self.k}>"
        except StorageError as error:
            return f"<Engine: {error}>"

    @property
    def cases(self) -> CaseBase:
        """The active cases."""
        return self._state.index.cases

    @property
    def archive(self) -> CaseBase:
        """The cases that were removed, by hand or by maintenance."""
        state = self._state
        return state.everything.take(np.flatnonzero(state.status != ACTIVE))

    @property
    def history(self) -> list[Event]:
        """Each change so far, with its `time`, `action`, `ids` and `detail`."""
        return list(self._state.history)

    @property
    def similarity(self) -> Plugin:
        """A copy of the fitted measure. To use a changed one, give it to `configure`."""
        measure = self._state.model.measure
        return registry.resolve("similarity", getattr(measure, "wrapped", measure))

    @property
    def reuse(self) -> Plugin:
        """The energy, as a copy if it can be fitted."""
        return registry.resolve("energy", self._state.model.given("reuse"))

    @property
    def k(self) -> int | None:
        """How many cases an answer rests on, or None for all."""
        return self._state.model.k

    @property
    def trials(self) -> list[dict[str, Any]]:
        """What `cbr.fit` compared for "auto": each similarity and energy, with its inner score."""
        return [dict(trial) for trial in self._state.model.trials]

    def retrieve(
        self,
        query: Row,
        k: int | None = 5,
        *,
        where: Row | None = None,
        weights: Weights | None = None,
        min_similarity: float = 0.0,
        diversity: float = 0.0,
        reconsider: bool = False,
    ) -> list[Match]:
        """Find the cases that are most like a query.

        >>> engine = Engine(CaseBase.from_table({"x": [4, 4, 5, 7], "y": [0, 0, 0, 1]}))
        >>> [match.id for match in engine.retrieve({"x": 4}, k=2)]
        [0, 1]
        >>> [match.id for match in engine.retrieve({"x": 4}, k=2, diversity=0.7)]
        [0, 3]

        Args:
            query: values by attribute. It may leave attributes out.
            k: how many cases, or None for all.
            where: by column, what a case must have: a value, None for a gap, a `Between`, `Not`
                or `Contains`, or a list of those of which one will do.
            weights: weights by attribute, in place of the measure's.
            min_similarity: the least similarity of a match.
            diversity: from 0 to 1, how much a match's difference from the matches before it
                counts against its similarity to the query.
            reconsider: search the cases that curation or a budget pruned too.

        Returns:
            The matches, best first. Of equally similar cases, the earlier comes first.

        Raises:
            InputError: if the query or an option is bad.
        """
        index = self._state.known_index() if reconsider else self._state.index
        retrieval = Retrieval(Scope(index, where, weights), k, min_similarity, diversity)
        return retrieval.one(one_query(index.cases, query, index.measure.takes_lists))

    def retrieve_many(
        self,
        queries: TableLike,
        k: int | None = 5,
        *,
        where: Row | None = None,
        weights: Weights | None = None,
        min_similarity: float = 0.0,
        diversity: float = 0.0,
        reconsider: bool = False,
    ) -> list[list[Match]]:
        """`retrieve` for each row of a table, which is faster than a loop.

        Args:
            queries: a table, or a list of mappings.
            k: how many cases for each query, or None for all.
            where: a filter by column, as in `retrieve`.
            weights: weights by attribute, in place of the measure's.
            min_similarity: the least similarity of a match.
            diversity: from 0 to 1, as in `retrieve`.
            reconsider: search the pruned cases too.

        Returns:
            A list of matches for each query.

        Raises:
            InputError: if a query or an option is bad.
        """
        index = self._state.known_index() if reconsider else self._state.index
        retrieval = Retrieval(Scope(index, where, weights), k, min_similarity, diversity)
        return retrieval.many(wishful_queries(index.cases, queries, index.measure.takes_lists))

    def solve(
        self, query: Row, *, where: Row | None = None, weights: Weights | None = None
    ) -> Solution:
        """Answer one query from the cases that are most like it.

        Args:
            query: values by attribute. It may leave attributes out.
            where: a filter by column, as in `retrieve`.
            weights: weights by attribute, in place of the measure's.

        Returns:
            The outcome of least energy, with the reasons for it.

        Raises:
            InputError: if the query or an option is bad, or there is no case to solve from.
        """
        state = self._state
        return batch.solution(state, query, Scope(state.index, where, weights))

    def solutions(
        self, queries: TableLike, *, where: Row | None = None, weights: Weights | None = None
    ) -> list[Solution]:
        """`solve` for each row of a table.

        Args:
            queries: a table, or a list of mappings.
            where: a filter by column, as in `retrieve`.
            weights: weights by attribute, in place of the measure's.

        Returns:
            A solution for each query.

        Raises:
            InputError: if a query or an option is bad, or there is no case to solve from.
        """
        state = self._state
        return batch.solutions(state, queries, Scope(state.index, where, weights))

    def predict(
        self, queries: TableLike, *, where: Row | None = None, weights: Weights | None = None
    ) -> np.ndarray:
        """Answer each row of a table, without the reasons.

        Args:
            queries: a table, or a list of mappings.
            where: a filter by column, as in `retrieve`.
            weights: weights by attribute, in place of the measure's.

        Returns:
            The outcome for each query; None where the engine abstains.

        Raises:
            InputError: if a query or an option is bad, or there is no case to solve from.
        """
        state = self._state
        return batch.predict(state, queries, Scope(state.index, where, weights))

    def energies(
        self, queries: TableLike, *, where: Row | None = None, weights: Weights | None = None
    ) -> "pd.DataFrame":
        """How badly each outcome fits each query. The least energy wins.

        Args:
            queries: a table, or a list of mappings.
            where: a filter by column, as in `retrieve`.
            weights: weights by attribute, in place of the measure's.

        Returns:
            Queries × candidate outcomes, sorted; inf where no retrieved case has the outcome.

        Raises:
            InputError: if a query or an option is bad, or there is no case to solve from.
        """
        state = self._state
        return batch.by_candidate(state, queries, "energies", Scope(state.index, where, weights))

    def probabilities(
        self, queries: TableLike, *, where: Row | None = None, weights: Weights | None = None
    ) -> "pd.DataFrame":
        """The probability of each outcome for each query.

        Args:
            queries: a table, or a list of mappings.
            where: a filter by column, as in `retrieve`.
            weights: weights by attribute, in place of the measure's.

        Returns:
            Queries × candidate outcomes, sorted.

        Raises:
            InputError: if a query or an option is bad, or there is no case to solve from.
        """
        state = self._state
        return batch.by_candidate(
            state, queries, "probabilities", Scope(state.index, where, weights)
        )

    def familiarity(self, queries: TableLike) -> np.ndarray:
        """How like the known cases each query is. Those that curation pruned count as known.

        It is the share of cases, each left out in turn, whose best match is no closer than the
        query's. So about 2% of ordinary queries fall below 0.02, and a strange one gets 0.

        >>> engine = Engine(CaseBase.from_table({"x": [1, 2, 4, 8]}))
        >>> engine.familiarity({"x": [2, 6, 50]}).tolist()
        [1.0, 0.5, 0.0]

        Args:
            queries: a table, or a list of mappings.

        Returns:
            A number from 0 to 1 for each query.

        Raises:
            InputError: if a query is bad, or there is no case.
        """
        return batch.familiarities(self._state, queries)

    def intervals(
        self,
        queries: TableLike,
        level: float = 0.9,
        *,
        where: Row | None = None,
        weights: Weights | None = None,
    ) -> "pd.DataFrame":
        """For a numeric outcome, ranges that hold the truth for a stated share of the queries.

        That holds on average, for queries that are like the cases. The first call answers cases
        that are left out, which for a learned or curated engine takes a few fits.

        Args:
            queries: a table, or a list of mappings.
            level: the share, between 0 and 1.
            where: a filter by column, as in `retrieve`.
            weights: weights by attribute, in place of the measure's.

        Returns:
            `low` and `high` for each query. If too few cases support the level they are infinite,
            with a warning.

        Raises:
            InputError: if the outcome is no number, or a query or an option is bad.
        """
        state = self._state
        return batch.intervals(state, queries, level, Scope(state.index, where, weights))

    def outcome_sets(
        self,
        queries: TableLike,
        level: float = 0.9,
        *,
        where: Row | None = None,
        weights: Weights | None = None,
    ) -> list[set[Any]]:
        """As `intervals` for classes: sets that hold the true class for a share of the queries.

        Args:
            queries: a table, or a list of mappings.
            level: the share, between 0 and 1.
            where: a filter by column, as in `retrieve`.
            weights: weights by attribute, in place of the measure's.

        Returns:
            A set for each query, with at least its likeliest class. If too few cases support the
            level it has every class, with a warning.

        Raises:
            InputError: if the outcome is a number, or a query or an option is bad.
        """
        state = self._state
        scope = Scope(state.index, where, weights)
        return batch.ranges(state, queries, level, scope, numeric=False)

    def similarities(
        self, queries: TableLike, *, where: Row | None = None, weights: Weights | None = None
    ) -> "pd.DataFrame":
        """The similarity of each query to each case.

        Args:
            queries: a table, or a list of mappings.
            where: a filter by column, as in `retrieve`.
            weights: weights by attribute, in place of the measure's.

        Returns:
            Queries × the ids of the cases that pass `where`.

        Raises:
            InputError: if a query or an option is bad.
        """
        return batch.similarities(Scope(self._state.index, where, weights), queries)

    def questions(self, query: Row | None = None) -> dict[str, float]:
        """What to ask next: `solution.questions`, which this gives before anything is known too.

        Args:
            query: the values that are known so far, if any.

        Returns:
            Each absent attribute with its expected gain in bits, the greatest first. One bit
            settles an even choice between two classes, or halves the interval of a number.

        Raises:
            InputError: if the query is bad, or there is no case to solve from.
        """
        if query is None or (isinstance(query, Mapping) and not query):
            state = self._state
            batch.check_solvable(state.index)
            return first_questions(state)
        return dict(self.solve(query).questions)

    def counterfactuals(
        self, query: Row, to: object = None, fixed: Iterable[str] = (), k: int = 3
    ) -> Counterfactuals:
        """Small changes to a query that would change its answer, each drawn from a real case.

        Args:
            query: values by attribute. What it leaves out, or has a gap in, stays so.
            to: the wanted class; by default any other. For a number, a `Between` or (low, high).
            fixed: the attributes that must stay as they are.
            k: the most to give.

        Returns:
            A list, with the fewest changes first. If it is empty, its `reason` says why.

        Raises:
            InputError: if the query or an option is bad, or there is no case to solve from.
        """
        return counterfactuals(self._state, query, to, fixed, k)

    def track_record(self, periods: int = 10) -> "pd.DataFrame":
        """How the engine answered the cases that it then retained, before it knew their outcomes.

        Args:
            periods: at most how many to divide those cases into, each with as many.

        Returns:
            A row for each period, the earliest first. `first` and `last` are its values of `time`,
            or else when the cases were retained, and `cases` is their number. `error` is the share
            of wrong answers or the mean absolute error, and `constant_error` that of the best
            constant answer. `coverage` is the share that 90% intervals or outcome sets held, and
            `unfamiliar` the share with a familiarity below 0.02.

        Raises:
            InputError: if `periods` is not a count.
        """
        return by_period.frame(self._state, periods)

    def total_energy(self) -> int:
        """Γ, the number of inversions in the base. It is low if the similarity suits the task."""
        state = self._state
        return total_energy(state.index, state.model.reuse.outcome_similarity)

    def retain(
        self,
        query: Row,
        outcome: Any = None,
        id: Id | None = None,
        *,
        key: str | None = None,
        confirmed: bool = False,
    ) -> Id | None:
        """Offer a case to the retain policy.

        Args:
            query: the case's values. The outcome and the id may also come inside it.
            outcome: what became of the case.
            id: its id; by default the next free one.
            key: an idempotency key. It is stored with the case, so that the same call made again,
                from any process, adds nothing and returns the same id.
            confirmed: give it the mark "confirmed", so that it decides an identical query. If the
                policy declines such a case, it is kept as a pruned one.

        Returns:
            The id, or None if the policy declined the case.

        Raises:
            DuplicateId: the id has been used, or the key has for another case.
            InputError: a value does not suit its column, or the outcome is missing.
        """
        with self.transaction():
            state = self._state
            case, named = changing.proposed(state, query, outcome, id)
            receipt = None if key is None else Receipt.of(key, case)
            if receipt and (known := state.receipts.earlier_id(receipt, same_id=named)) is not None:
                return known
            displaced = self._displaced(state, case)
            if displaced is None:
                if not confirmed:
                    return None
                displaced = case.ids
            self._transactions.apply(Change("retain", case.ids, case, receipt=receipt))
            if displaced:
                self._transactions.apply(Change("prune", displaced))
            if confirmed:
                self._transactions.apply(Change("tag", case.ids, detail={"name": CONFIRMED}))
            return case.id_list[0]

    def _displaced(self, state: State, case: CaseBase) -> list[Id] | None:
        policy = state.model.policy
        if type(policy) is Always:
            return []
        with registry.blaming(policy, "retain policy"):
            verdict = policy(self, case.rows()[0])
        if isinstance(verdict, bool | np.bool_):
            return [] if verdict else None
        if isinstance(verdict, str) or not isinstance(verdict, Iterable):
            raise PluginError(
                f"The retain policy {registry.label(policy)} returned {shown(verdict)}. It must "
                "return True, False, or the ids that the case displaces."
            )
        return to_ids(verdict)

    def revise(self, id: Id, outcome: Any) -> None:
        """Correct the outcome of a case. It then decides an identical query, even if it is pruned.

        Args:
            id: the case, active or archived.
            outcome: its new outcome.

        Raises:
            UnknownId: no case has such an id.
            InputError: the outcome does not suit its column.
        """
        outcome = self._state.everything.known_outcome(as_data(plain(outcome)))
        self._apply(Change("revise", [to_id(id)], outcome=outcome))

    def update(self, id: Id, values: Row) -> None:
        """Change some values of a case, active or archived. It keeps its id and its place.

        Args:
            id: the case.
            values: the new values by column, with None for a gap. Other columns stay.

        Raises:
            UnknownId: no case has that id.
            InputError: a column is unknown, or a value does not suit it.

        >>> engine = Engine(CaseBase.from_table({"area": [56, 80], "town": ["Ely", "Rye"]}))
        >>> engine.update(0, {"area": 65})
        >>> engine.cases[0], engine.history[-1].detail
        ({'area': 65, 'town': 'Ely'}, {'from': {'area': 56}, 'to': {'area': 65}})
        """
        with self.transaction():
            self._apply(changing.updating(self._state, {to_id(id): values}))

    def add_column(
        self, name: str, kind: KindSpec, *, values: Mapping[Id, object] | None = None
    ) -> None:
        """Add an attribute.

        Gower, k-Prototypes and Euclidean compare it at once, and a learned measure after `refit`.
        Numbers need a scale: without `values`, they are only equal or not until `refit`.

        Args:
            name: of the column.
            kind: "number", "category", "boolean", "date", "text", "object", or ordered levels.
            values: by id, the values of cases already there. The others have a gap.

        Raises:
            UnknownId: `values` has an id that no case has.
            InputError: the name is taken, the kind is unknown, or a value does not suit it.

        >>> engine = Engine(CaseBase.from_table({"area": [56, 80]}))
        >>> engine.add_column("garden", "boolean", values={1: True})
        >>> engine.cases.rows()
        [{'area': 56, 'garden': None}, {'area': 80, 'garden': True}]
        """
        with self.transaction():
            self._apply(changing.adding_column(self._state, name, kind, values))

    def configure(self, **settings: object) -> None:
        """Change settings, and keep the cases, their ids and the history.

        A new similarity or energy is fitted on the active and the pruned cases. The calibration
        follows it, or a new `k`. All else that was fitted stays.

        Args:
            **settings: any of `cbr.cycle.Settings`, such as `k`, `abstain`, `similarity` and
                `reuse`.

        Raises:
            InputError: a setting is unknown, or its value does not suit these cases.

        >>> engine = Engine(CaseBase.from_table({"x": [1, 2, 8], "y": ["a", "a", "b"]}, "y"))
        >>> engine.configure(k=1, reuse="vote")
        >>> engine.history[-1].detail["to"]
        {'k': 1, 'reuse': 'vote'}
        """
        with self.transaction():
            self._apply(changing.configuring(self._state, settings))

    def remove(self, ids: Ids) -> None:
        """Archive cases. `restore` brings them back.

        Args:
            ids: one id or many.

        Raises:
            UnknownId: no case has such an id.
            InputError: a case is archived already.
        """
        self._apply(Change("remove", to_ids(ids)))

    def restore(self, ids: Ids) -> None:
        """Bring archived cases back, to their old places.

        Args:
            ids: one id or many.

        Raises:
            UnknownId: no case has such an id.
            InputError: a case is not archived.
        """
        self._apply(Change("restore", to_ids(ids)))

    def purge(self, ids: Ids) -> None:
        """Erase cases for good, active or archived, and from the history too.

        The measure is fitted again without them, so that no range or curve gives their values away.
        `k` and the calibration stay.

        Args:
            ids: one id or many.

        Raises:
            UnknownId: no case has such an id.
        """
        with self.transaction():
            self._apply(purging(self._state, to_ids(ids)))

    def refit(self) -> None:
        """Fit the measure, an "auto" k and the calibration again.

        It learns from the active cases and those that maintenance pruned, not from removed ones.

        Raises:
            InputError: if the model was curated, and most of its cases have been erased.
        """
        with self.transaction():
            self._apply(changing.refitting(self._state))

    def transaction(self) -> AbstractContextManager[None]:
        """Make the changes in a `with` block all or nothing. Others see them at its end.

        Blocks may nest. Each belongs to the thread and the asyncio task that entered it.

        Returns:
            The context manager.

        Raises:
            StorageError: a live engine cannot get its turn at the file, or write to it.
            CBRError: another asyncio task has a transaction open.
        """
        return self._transactions.open()

    def close(self) -> None:
        """Release the file of a live engine."""
        self._transactions.journal.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def check_engine(engine: Any) -> None:
    if not isinstance(engine, Engine):
        hint = " Give its `engine_`." if hasattr(engine, "engine_") else ""
        raise InputError(f"Expected an Engine, not a {type(engine).__name__}.{hint}")


def check_cases(cases: Any) -> None:
    if not isinstance(cases, CaseBase):
        raise InputError(
            f"Expected a CaseBase, not a {type(cases).__name__}. Make one with "
            "cbr.CaseBase.from_table or cbr.read_cases."
        )
