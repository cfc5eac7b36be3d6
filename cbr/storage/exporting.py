"""Every case of an engine as a table."""

from cbr.cases.table import Column
from cbr.cycle.engine import Engine
from cbr.cycle.inner import state_of
from cbr.cycle.state.snapshot import ACTIVE, PRUNED, REMOVED

_STATUS = {ACTIVE: "active", REMOVED: "removed", PRUNED: "pruned"}


def export(engine: Engine) -> dict[str, Column]:
    """All cases, archived ones too, as columns: the id first and the status last.

    The status is "active", "removed", or "pruned" by maintenance. If a column already has the name
    "id" or "status", in any letter case, the added one takes leading underscores.

    Args:
        engine: whose cases to give.

    Returns:
        The columns by name, as `pandas.DataFrame` takes them.

    >>> import cbr
    >>> engine = cbr.Engine(cbr.CaseBase.from_table({"status": ["new", "old"]}))
    >>> engine.remove(1)
    >>> export(engine)
    {'id': [0, 1], 'status': ['new', 'old'], '_status': ['active', 'removed']}
    """
    state = state_of(engine)
    cases = state.everything
    taken = {name.strip().casefold() for name in cases.schema.known}

    def free(name: str) -> str:
        while name in taken:
            name = f"_{name}"
        return name

    return {
        cases.schema.id or free("id"): cases.ids,
        **cases.columns(),
        free("status"): [_STATUS[status] for status in state.status.tolist()],
    }
