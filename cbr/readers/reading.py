"""Files to cases and queries."""

import sys
from typing import Any

from cbr.cases import CaseBase


def read_cases(
    path: Any, outcome: Any = None, *, id: Any = None, kinds: Any = None, ignore: Any = ()
) -> CaseBase:
    import pandas as pd

    table = pd.read_csv(sys.stdin if path == "-" else path)
    return CaseBase.from_table(table, outcome, id=id, kinds=kinds, ignore=ignore)


def read_queries(path: Any, cases: CaseBase) -> Any:
    import pandas as pd

    return pd.read_csv(sys.stdin if path == "-" else path)
