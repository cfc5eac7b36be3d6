"""What a purge must fit again, so that nothing fitted holds a value of an erased case."""

from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from cbr import codec, registry
from cbr.cases import CaseBase, Id
from cbr.cycle.model import Model
from cbr.cycle.state.snapshot import REMOVED, Change, State
from cbr.errors import InputError, warn


def _scalars(data: Any, fitted: bool = False) -> Iterator[float | str]:
    """The texts, and the sizes of the floats, in the state of any plugin within encoded data."""
    if isinstance(data, dict):
        if fitted:
            yield from data
        described = data.keys() == {"kind", "name", "args", "state"}
        for key, item in data.items():
            yield from _scalars(item, fitted or (described and key == "state"))
    elif isinstance(data, list):
        for item in data:
            yield from _scalars(item, fitted)
    elif fitted and isinstance(data, float | str):
        yield abs(data) if isinstance(data, float) else data


def _fitted_scalars(model: Model) -> set[float | str]:
    try:
        return set(_scalars(codec.encode(model.to_data(), registry.describe)))
    except InputError:  # it cannot be saved, so no file will hold it
        return set()


def _is_telling(size: float) -> bool:
    """A number of up to three digits is in any file by chance, and is not worth a new fit."""
    return size >= 1000 or float(f"{size:.3g}") != size


def _held(wanted: set[float | str], cases: CaseBase) -> set[tuple[str, float | str]]:
    """Which of those scalars some case has, each with its column."""
    numbers = [each for each in wanted if isinstance(each, float) and _is_telling(each)]
    found: set[tuple[str, float | str]] = set()
    for table in (cases.situations, cases.extras):
        for j, (attribute, column) in enumerate(zip(table.attributes, table.data, strict=True)):
            if attribute.coded:
                values = [table.value(j, code) for code in np.unique(column)]
            else:
                values = np.abs(column[np.isin(np.abs(column), numbers)]).tolist()
            scalars = {each for each in values if isinstance(each, float | str)}
            found.update((attribute.name, each) for each in scalars & wanted)
    return found


def _versions(state: State, ids: list[Id]) -> CaseBase:
    """Those cases as they are, and as they were before each update."""
    cases, erased = state.everything, set(ids)
    versions = cases.take(cases.positions(ids))
    for event in state.history:
        if event.action == "update" and (id := event.ids[0]) in erased:
            versions = versions.extended(cases.coded_case(cases[id] | event.detail["from"], id))
    return versions


def _traces(state: State, ids: list[Id], staying: np.ndarray) -> set[float | str]:
    """The values that what was fitted holds, and only the purged cases have or had."""
    cases = state.everything
    found = _held(_fitted_scalars(state.model), _versions(state, ids))
    if found:
        found -= _held({value for _, value in found}, cases.take(staying))
    return {value for _, value in found}


def purging(state: State, ids: list[Id]) -> Change:
    """The purge, with a new fit if the old one holds a value that only those cases have. A range
    does, for example, where the least value of its column is 0. `k` and the calibration stay.
    """
    change, model, everything = Change("purge", ids), state.model, state.everything
    staying = np.delete(np.arange(len(everything)), everything.positions(ids))
    traces = _traces(state, ids, staying)
    if not traces or model.provisional:
        return change
    cases = everything.take(staying[state.status[staying] != REMOVED])
    try:
        fresh, _ = model.relearnt(cases)
    except InputError as error:
        warn(f"What was fitted holds a purged value, until refit() can succeed: {error}")
        return change
    if _fitted_scalars(fresh) >= traces:
        return change  # they came from no case, as the names of columns do not
    return attrs.evolve(change, model=attrs.evolve(fresh, provisional=not len(cases)))
