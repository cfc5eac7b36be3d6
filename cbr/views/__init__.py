"""Models, columns, answers and charts as people read them, for the shell, the report and the
server. A view holds text and plain data, and leaves the drawing to them.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple


class Listing(NamedTuple):
    """A table. Its cells are values of cases, or text that is ready to show."""

    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
