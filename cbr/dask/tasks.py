"""Dask itself, which is an extra. Every task is pure, so that a lost one can be run again."""

import uuid
from collections.abc import Callable
from typing import Any

from cbr.errors import InputError, require

_FAN_IN = 8


def dask() -> Any:
    return require("dask", extra="dask", purpose="cbr.dask")


def check_frame(frame: Any) -> None:
    frames = require("dask.dataframe", extra="dask", purpose="cbr.dask")
    if not isinstance(frame, frames.DataFrame):
        raise InputError(
            f"Expected a Dask DataFrame, not a {type(frame).__module__}.{type(frame).__name__}. "
            "Make one with dask.dataframe.read_parquet, read_csv or from_pandas."
        )


def shared(value: Any) -> Any:
    """One node of the graph for all tasks, which Dask neither hashes nor looks into."""
    return dask().delayed(value, name=f"cbr-{uuid.uuid4().hex}", traverse=False)


def reduced(merge: Callable[..., Any], tasks: list[Any]) -> Any:
    """`merge(*results)` over runs of neighbours, until one is left. The order is kept."""
    while len(tasks) > 1:
        runs = range(0, len(tasks), _FAN_IN)
        tasks = [dask().delayed(merge)(*tasks[start : start + _FAN_IN]) for start in runs]
    return tasks[0]
