"""One engine, and queries in partitions."""

from typing import Any

import numpy as np
import pandas as pd

from cbr.cases import Table
from cbr.cycle import Engine
from cbr.cycle.inner import State, check_solvable, engine_at, settle_familiarity, state_of
from cbr.dask import tasks
from cbr.errors import InputError, shown, unknown, warn


def _predicted(
    partition: pd.DataFrame, engine: Engine, dtype: Any, originals: dict[str, dict[str, Any]]
) -> pd.Series:
    columns = {
        name: [originals[name].get(text, text) for text in column] if name in originals else column
        for name, column in partition.items()
    }
    table = pd.DataFrame(columns, dtype=object) if originals else partition
    answers: Any = engine.predict(table) if len(partition) else []
    return pd.Series(answers, index=partition.index, dtype=dtype, name="prediction")


def _originals(frame: Any, situations: Table) -> dict[str, dict[str, Any]]:
    """Dask turns object columns into text. By column, the cases' values that each text was."""
    found, places = {}, {each.name: j for j, each in enumerate(situations.attributes)}
    for name, dtype in frame.dtypes.items():
        if not isinstance(dtype, pd.StringDtype):
            continue
        attribute = situations.attributes[j := places[str(name)]]
        values = situations.vocabularies[j].values if attribute.coded else attribute.levels
        texts = {value for value in values if isinstance(value, str)}
        others = {str(value): value for value in values if not isinstance(value, str)}
        if others and (attribute.kind == "object" or not texts.isdisjoint(others)):
            warn(
                f"Column {name!r} is text in the Dask frame, but not in the cases, so answers may "
                "differ. Make the frame under dask.config.set({'dataframe.convert-string': False})."
            )
        if others:
            found[name] = {text: value for text, value in others.items() if text not in texts}
    return found


def _answer_dtype(state: State) -> Any:
    """Parquet needs a type that says what the values are, as `object` does not."""
    outcomes, model = state.index.outcome_type, state.model
    if model.hooks:
        return np.dtype(object)
    answers = outcomes.answers(np.unique(state.index.targets()))
    if answers.dtype.kind == "f" and model.recipe.abstains:
        return pd.Float64Dtype()
    if answers.dtype != object and not model.recipe.abstains:
        return answers.dtype
    return pd.Series(answers).convert_dtypes().dtype


def predict(engine: Engine, frame: Any) -> Any:
    """A lazy Series with the outcome for each row of a Dask DataFrame, and the same index.

    It uses the engine as it is now, whatever that retains before the Series is computed.

    Args:
        engine: in memory or live.
        frame: the queries. Columns that are not attributes are left out.

    Returns:
        A Dask Series called "prediction", with a gap where the engine abstains.

    Raises:
        InputError: it is no Dask DataFrame, or has none of the attributes.
    """
    state = state_of(engine)
    tasks.check_frame(frame)
    check_solvable(state.index)
    schema, model = state.index.cases.schema, state.model
    for name in map(str, frame.columns):
        if name not in schema.known:
            warn(f"{unknown('column', name, schema.order)} It is not used.")
    used = [name for name in frame.columns if str(name) in schema.names]
    if not used:
        raise InputError(f"The frame has none of the attributes {shown(list(schema.names))}.")
    model.calibration()  # once, and not in each worker
    if model.recipe.min_familiarity:
        settle_familiarity(state)
    frame, dtype = frame[used], _answer_dtype(state)
    originals = tasks.shared(_originals(frame, state.index.cases.situations))
    snapshot = tasks.shared(engine_at(state))
    return frame.map_partitions(_predicted, snapshot, dtype, originals, meta=("prediction", dtype))
