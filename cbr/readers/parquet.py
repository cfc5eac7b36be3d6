"""Parquet files."""

from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from cbr.errors import require
from cbr.readers.escapes import shielded
from cbr.readers.source import Block, Source, block_rows, objects


def _array(column: Any, arrow: Any) -> np.ndarray:
    types = arrow.types
    if types.is_floating(column.type) or (types.is_integer(column.type) and not column.null_count):
        return column.to_numpy(zero_copy_only=False)
    if types.is_timestamp(column.type):
        # Without its zone a timestamp is in UTC, and Python's dates stop at microseconds.
        column = column.cast(arrow.timestamp("us"), safe=False)
    return objects(list(map(shielded, column.to_pylist())))


def read_parquet(stream: IO[bytes], source: Source) -> Iterator[Block]:
    arrow = require("pyarrow", extra="files", purpose="Reading Parquet")
    parquet = require("pyarrow.parquet", extra="files", purpose="Reading Parquet")
    source.unit, source.typed = "row", True
    with source.library("Parquet"):
        file = parquet.ParquetFile(stream, buffer_size=2**20, pre_buffer=False)
        # pandas stores an index that has no name as a column.
        fields = [each for each in file.schema_arrow if not each.name.startswith("__index_level_")]
        names = source.named([each.name for each in fields])
        done = 0
        for batch in file.iter_batches(block_rows(len(names)), use_threads=False):
            batch.validate(full=True)
            columns = {}
            for name, field in zip(names, fields, strict=True):
                column = batch.column(field.name)
                if arrow.types.is_dictionary(field.type) and field.type.ordered:
                    levels = (*source.kinds.get(name, ()), *column.dictionary.to_pylist())
                    source.kinds[name] = list(dict.fromkeys(levels)) or "category"
                columns[name] = _array(column, arrow)
            yield Block(columns, np.arange(done, done + len(batch)) + 1)
            done += len(batch)
        if not done:
            yield Block({name: objects([]) for name in names}, np.empty(0, int))
