"""From what a caller asks for to a checked `Change`."""

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from cbr import limits
from cbr.cases import Attribute, CaseBase, Id, Table
from cbr.cases.casebase import to_id, to_ids, twin_id
from cbr.cases.intake.inference import infer_attribute
from cbr.cases.query.coding import checked_mapping
from cbr.cases.query.wishes import check_no_wishes
from cbr.cases.schema import KindSpec
from cbr.cases.values import plain
from cbr.cycle.recipe import check_settings, is_auto
from cbr.cycle.state.snapshot import ACTIVE, PRUNED, REMOVED, Change, State
from cbr.errors import DuplicateId, InputError, LimitError, shown, warn


def _coded(cases: CaseBase, case: Mapping[str, Any], id: Id) -> CaseBase:
    coded = cases.coded_case(case, id)
    if coded.situations.gaps and np.isnan(coded.situations.array).all():
        raise InputError("The case has no known attribute, so it could never be retrieved.")
    return coded


def proposed(state: State, query: Any, outcome: Any, id: Id | None) -> tuple[CaseBase, bool]:
    """The case that a retain offers, and whether the caller chose its id."""
    cases = state.everything
    case = dict(checked_mapping(cases, query))
    if outcome is not None:
        case[cases.outcome_column.name] = outcome
        for part in cases.schema.parts:
            case.pop(part.name, None)
    check_no_wishes(cases.situations, case, state.model.measure.takes_lists)
    if id is None and cases.schema.id:
        id = plain(case.get(cases.schema.id))
    if id is None:
        return _coded(cases, case, state.new_id()), False
    id = to_id(id)
    if (twin := twin_id(id)) is not None and state.is_taken(twin):
        raise DuplicateId(f"The id {shown(twin)} has been used, and {shown(id)} is written alike.")
    return _coded(cases, case, id), True


def _updated(cases: CaseBase, id: Id, values: Any) -> CaseBase | None:
    """The whole new case, or None if it has those values already."""
    old = cases.take(cases.positions([id]))
    if not isinstance(values, Mapping) and not hasattr(values, "to_dict"):
        raise InputError(f"The new values must be a mapping by column, not {shown(values)}.")
    values = checked_mapping(cases, values)
    if cases.schema.id in values and to_id(values[cases.schema.id]) != id:
        raise InputError(f"The id of the case {shown(id)} cannot be changed.")
    try:
        given, tables = _coded(cases, {**old.rows()[0], **values}, id), []
    except InputError as error:
        raise type(error)(f"The case {shown(id)} is not updated. {error}") from error
    for was, now in ((old.situations, given.situations), (old.extras, given.extras)):
        # The others keep their floats, which a date does not through Python's microseconds.
        named = np.array([each.name in values or each.coded for each in was.attributes], bool)
        tables.append(was.like(np.where(named[:, None], now.data, was.data)))
    new = CaseBase(cases.schema, old.id_list, *tables)
    return new if old.differences(new)[0] else None


def updating(state: State, values: Mapping[Id, Any]) -> Change:
    """One change for any number of cases, since each change copies the base."""
    cases = state.everything.take(np.zeros(0, np.int64))
    for id, own in values.items():
        if new := _updated(state.everything, id, own):
            cases = cases.extended(new)
    return Change("update", cases.ids, cases)


def with_column(cases: CaseBase, name: str, kind: KindSpec, values: Any) -> CaseBase:
    schema = cases.schema
    if not isinstance(name, str) or not name.strip():
        raise InputError(f"The name of a column must be text, not {shown(name)}.")
    if name in schema.known:
        raise InputError(f"There is a column called {shown(name)} already.")
    if len(schema.order) >= limits.COLUMNS:
        raise LimitError(f"A model may have at most {limits.COLUMNS:,} columns.")
    if not hasattr(values, "items"):
        raise InputError(f"values must be a mapping by id, not {shown(values)}.")
    Attribute.declared(name, kind)
    pairs = list(values.items())
    if len(ids := to_ids(id for id, _ in pairs)) < len(pairs):
        raise InputError("values names a case twice.")
    given = [value for _, value in pairs]
    attribute = infer_attribute(name, given, kind)
    coded = Table.empty((attribute,)).coded({name: given}, len(given), grow=True)
    column = np.full(len(cases), np.nan)
    column[cases.positions(ids)] = coded.data[0]
    old = cases.situations
    attributes = (*old.attributes, attribute)
    new_words = {len(old.attributes): each for each in coded.vocabularies.values()}
    table = Table(np.vstack([old.data, column]), attributes, {**old.vocabularies, **new_words})
    schema = attrs.evolve(schema, attributes=attributes, order=(*schema.order, name))
    return CaseBase(schema, cases.id_list, table, cases.extras)


def adding_column(state: State, name: str, kind: KindSpec, values: Any) -> Change:
    everything = with_column(state.everything, name, kind, {} if values is None else values)

    def those(chosen: np.ndarray) -> CaseBase:
        return everything if chosen.all() else everything.take(np.flatnonzero(chosen))

    measure = state.model.measure.widened(those(state.status != REMOVED))
    measure.encode(those(state.status != ACTIVE).situations)  # or a restore could be refused
    if state.model.stand_in is None:
        model = state.model.replaced(similarity=measure)
    else:
        model = attrs.evolve(state.model, stand_in=measure)
    model, index = model.learnt(those(state.status == ACTIVE), anew=False)
    detail = {"column": name, "kind": everything.kinds[name]}
    return Change("add_column", cases=everything, model=model, index=index, detail=detail)


def refitting(state: State) -> Change:
    if state.is_abridged:
        raise InputError(
            f"The model was curated, and its archive erased. A fit on the {len(state.index):,} "
            "cases that were kept would be far worse, so refit a copy that has the archive."
        )
    return state.refitted()


def configuring(state: State, given: Mapping[str, Any]) -> Change:
    check_settings(given)
    for name in ("similarity", "reuse"):
        if is_auto(given.get(name)):
            raise InputError(f'Only a new fit can choose the {name} by "auto". Name one here.')
    if not given:
        return Change("configure")
    model, stale = state.model.configured(**given)
    if stale and model.curated and (state.is_abridged or not (state.marks == PRUNED).any()):
        warn(
            f"The model has only the {len(state.index):,} cases that were kept, so it is tuned on "
            "those few. For better results, configure the model that has its archive."
        )
    change = state.refitted(model, anew=False) if stale else Change("configure", model=model)
    assert change.model is not None
    detail = {"from": state.model.named(given), "to": change.model.named(given)}
    return attrs.evolve(change, action="configure", detail=detail)
