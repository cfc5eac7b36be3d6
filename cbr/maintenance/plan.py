"""What a selection proposes. Nothing changes until it is applied."""

import hashlib
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from cbr import codec
from cbr.cases import CaseBase, Id
from cbr.cycle import Engine
from cbr.cycle.reuse import Calibration
from cbr.cycle.state import Change
from cbr.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

Tuning = tuple[int | None, Calibration]


def fingerprint(cases: CaseBase) -> str:
    """A hash of the ids, situations and outcomes, whatever codes their values happen to have."""
    hashed = hashlib.sha256(repr(cases.ids).encode())
    for table in (cases.situations, cases.extras):
        for column, _ in sorted(enumerate(table.attributes), key=lambda pair: pair[1].name):
            numbers = table.data[column]
            if column in table.vocabularies:
                codes, inverse = np.unique(numbers, return_inverse=True)
                digests = [codec.digest(table.value(column, code)) for code in codes.tolist()]
                numbers = np.array(digests, np.float64)[inverse]
            hashed.update(np.nan_to_num(numbers + 0.0, nan=np.inf).astype("<f8").tobytes())
    return hashed.hexdigest()


class Plan:
    """The ids to keep and to remove, and the `k` that validates best on those kept."""

    def __init__(
        self,
        *,
        kept: list[Id],
        removed: list[Id],
        base: str,
        after: Tuning,
        before: Callable[[], Tuning],
        curve: Callable[[], dict[int, float]],
    ) -> None:
        self.kept, self.removed = kept, removed
        self._base, self._after, self._before, self._curve = base, after, before, curve

    def __repr__(self) -> str:
        return f"<Plan: keep {len(self.kept)}, remove {len(self.removed)}, k={self.k}>"

    @property
    def k(self) -> int | None:
        return self._after[0]

    @cached_property
    def curve(self) -> "pd.Series":
        """The cross-validated score by size, ending with the whole base.

        Each point repeats the selection without the cases that it is scored on, so the first read
        takes many times as long as the selection did.
        """
        import pandas as pd

        return pd.Series(self._curve(), name="score", dtype=float).sort_index().rename_axis("size")

    def apply(self, engine: Engine) -> None:
        """Archive the removed cases and set `k`, as one transaction."""
        with engine.transaction():
            state = engine._state
            if fingerprint(state.index.cases) != self._base:
                raise InputError(
                    "The case base has changed since this plan was made, so the plan is refused. "
                    "Select again."
                )
            before = state.model
            engine._apply(Change("prune", self.removed, model=before.tuned(*self._after)))
        self._before = lambda: (before.reuse.k, before.calibration())

    def undo(self, engine: Engine) -> None:
        """Bring the removed cases back, and the earlier `k`. Later changes stay."""
        with engine.transaction():
            state = engine._state
            active = state.index.cases
            back = [id for id in self.removed if id in state.everything and id not in active]
            if self.removed and not back:
                raise InputError("The plan is not applied to this engine, so it cannot be undone.")
            engine._apply(Change("restore", back, model=state.model.tuned(*self._before())))
