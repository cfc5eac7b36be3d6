"""One engine, and queries in partitions."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cbr.cases import Table
from cbr.cases.intake.frames import to_frame
from cbr.cycle import Engine
from cbr.cycle.inner import State, check_solvable, engine_at, settle_familiarity, state_of
from cbr.dask import strings, tasks
from cbr.errors import InputError, shown, unknown, warn


class _Originals(NamedTuple):
    """How to read a column that Dask turned into text.

    `known` has the cases' values by their text. A column of `objects` may hold new ones too.
    """

    name: str
    known: dict[str, Any]
    objects: bool

    def value(self, text: Any) -> Any:
        if not isinstance(text, str):
            return text
        if text in self.known or not self.objects:
            return self.known.get(text, text)
        if strings.spelling(text) is strings.Spelling.DOUBTFUL:
            raise _lost(self.name, text)
        return strings.original(text)


def _lost(name: str, text: str) -> InputError:
    return InputError(
        f"Column {name!r} is text in the Dask frame but not in the cases, and what {shown(text)} "
        f"stood for cannot be told. To keep the values, {strings.UNCONVERTED}."
    )


def _originals(frame: Any, situations: Table) -> dict[str, _Originals]:
    found = {}
    suspects = strings.suspects(frame)
    for j, attribute in enumerate(situations.attributes):
        if attribute.name not in suspects:
            continue
        values = situations.vocabularies[j].values if attribute.coded else attribute.levels
        texts = {value: value for value in values if isinstance(value, str)}
        if len(texts) == len(values):
            continue
        objects = attribute.kind == "object"
        # An object's text may leave out some of its value, so it is no key to find the object by.
        others = {} if objects else {str(x): x for x in values if not isinstance(x, str)}
        if both := texts.keys() & others.keys():
            raise _lost(attribute.name, min(both))
        found[attribute.name] = _Originals(attribute.name, texts | others, objects)
    return found


def _predicted(
    partition: pd.DataFrame, engine: Engine, dtype: Any, originals: dict[str, _Originals]
) -> pd.Series:
    frame = to_frame(partition)
    for name, column in originals.items():
        frame.columns[name] = [column.value(text) for text in frame.columns[name]]
    answers: Any = engine.predict(frame) if len(partition) else []
    return pd.Series(answers, index=partition.index, dtype=dtype, name="prediction")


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
        InputError: it is no Dask DataFrame, has none of the attributes, or has values that Dask
            turned into text for good.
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
