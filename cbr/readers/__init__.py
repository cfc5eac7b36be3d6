"""Files in and out."""

from cbr.readers.outputs import check_distinct, replacing
from cbr.readers.reading import read_cases, read_queries
from cbr.readers.writing import CsvWriter, output_format, write_table

__all__ = [
    "CsvWriter",
    "check_distinct",
    "output_format",
    "read_cases",
    "read_queries",
    "replacing",
    "write_table",
]
