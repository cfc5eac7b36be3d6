"""All that the package's other layers may ask of an engine, beyond its public methods.

An engine is a `Journal` of immutable `State`s, and a `Change` leads from one to the next.
"""

# ruff: noqa: F401  (what is imported here is part of the interface)

from cbr.cycle.aliases import EnergyLike, SelectionLike
from cbr.cycle.batch import check_solvable
from cbr.cycle.consult.questions import SETTLED
from cbr.cycle.engine import Engine, check_engine
from cbr.cycle.recipe import SETTINGS
from cbr.cycle.retrieve import Retrieval, Scope, matches_of_each
from cbr.cycle.state.changing import updating, with_column
from cbr.cycle.state.journal import Journal, MemoryJournal
from cbr.cycle.state.snapshot import ACTIVE, PRUNED, REMOVED, Change, Event, State
from cbr.cycle.stream.periods import by_period
from cbr.cycle.trust.assessment import settle
from cbr.cycle.trust.familiarity import settle as settle_familiarity
from cbr.cycle.usual import usual_similarity


def state_of(engine: Engine) -> State:
    """The cases, model and history at this moment. Read it once for a piece of work."""
    check_engine(engine)
    return engine._state


def apply_change(engine: Engine, change: Change) -> None:
    """Make a change. If it was worked out from `state_of`, do both in one transaction."""
    engine._apply(change)


def engine_at(state: State) -> Engine:
    """An engine in memory that starts from a state. Nothing is copied."""
    return Engine._on(MemoryJournal(state))


def engine_on(journal: Journal) -> Engine:
    return Engine._on(journal)


def journal_of(engine: Engine) -> Journal:
    return engine._transactions.journal
