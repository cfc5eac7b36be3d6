"""Parquet files."""

from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from cbr.errors import require
from cbr.readers.source import Block, Source, block_rows, folded, objects, shielded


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
    source.typed = True
    with source.library("Parquet"):
        file = parquet.ParquetFile(stream, buffer_size=2**20, pre_buffer=False)
        pandas = file.schema_arrow.pandas_metadata or {}
        # pandas stores an index as a column, even without a name, and a range as a description.
        index = pandas.get("index_columns", ())
        ranges = {str(x["name"]): x for x in index if isinstance(x, dict) and x["name"] is not None}
        fields = [x for x in file.schema_arrow.names if not x.startswith("__index_level_")]
        names = dict(zip([*fields, *ranges], source.named([*fields, *ranges]), strict=True))
        for field, name in names.items():
            if (field in ranges or field in index) and folded(name) not in source.wanted:
                source.ignored.append(name)
                source.note("index", "it was pandas' index, so it is not compared", 0, name)
        # Parquet keeps only categories of text as such.
        for each in pandas.get("columns", ()):
            if each["pandas_type"] == "categorical" and each["field_name"] in names:
                kind = "ordinal" if each["metadata"]["ordered"] else "category"
                source.kinds[names[each["field_name"]]] = kind
        done = 0
        levels: dict[str, dict[Any, None]] = {name: {} for name in fields}
        for batch in file.iter_batches(block_rows(len(names)), use_threads=False):
            batch.validate(full=True)
            columns, rows = {}, np.arange(done, done := done + len(batch))
            for field in fields:
                column = batch.column(field)
                if arrow.types.is_dictionary(column.type) and column.type.ordered:
                    levels[field] |= dict.fromkeys(column.dictionary.to_pylist())
                    source.kinds[names[field]] = list(levels[field]) or "category"
                columns[names[field]] = _array(column, arrow)
            columns |= {names[x]: each["start"] + each["step"] * rows for x, each in ranges.items()}
            yield Block(columns, rows + 1)
        if not done:
            yield Block({name: objects([]) for name in names.values()}, np.empty(0, int))
