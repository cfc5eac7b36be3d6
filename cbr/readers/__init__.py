"""Files in and out.

A format (`delimited`, `arff`, `records`, `sheets`, `parquet`) gives blocks of raw cells, with
`layout` to find the table among rows. `inferring` types the cells of cases, and `queries` those
of queries.
"""

from cbr.cases.intake.screening import cautions
from cbr.outputs import check_distinct, replacing
from cbr.readers.options import ReadOptions
from cbr.readers.queries import iter_queries, parse_value, read_queries
from cbr.readers.reading import CaseFile, read_cases
from cbr.writing import CsvWriter, output_format, write_table

__all__ = [
    "CaseFile",
    "CsvWriter",
    "ReadOptions",
    "cautions",
    "check_distinct",
    "iter_queries",
    "output_format",
    "parse_value",
    "read_cases",
    "read_queries",
    "replacing",
    "write_table",
]
