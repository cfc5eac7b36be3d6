"""The types of an engine's settings."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias

from cbr.cases import CaseBase, Id
from cbr.cases.aliases import Row
from cbr.energy.custom import Neighbourhood

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from cbr.cycle import Engine, Solution


class _Energy(Protocol):
    def energies(self, near: Any, bandwidth: float, /) -> object: ...


class _Adaptation(Protocol):
    def adapted(self, cases: CaseBase, queries: Any, positions: Any, /) -> object: ...


class Plugin(Protocol):
    """A measure or an energy that an engine has fitted. Its class decides what it offers."""

    def __getattr__(self, name: str) -> Any: ...


K: TypeAlias = int | Literal["auto"] | None
"""How many cases an answer rests on: a count, the count that validates best, or None for all."""

LocalLike: TypeAlias = str | type | Callable[[Any, Any], float]
"""A registered name, or a function of the query's value and the case's, from 0 to 1."""

EnergyLike: TypeAlias = (
    Literal["coat", "kernel", "vote"]
    | str
    | type
    | _Energy
    | Callable[[Neighbourhood, list[Any]], "ArrayLike"]
)
"""A registered name, an energy, or a function that gives an energy for each candidate."""

_Rule: TypeAlias = str | type | Callable[[Row, Row], float]
AdaptLike: TypeAlias = (
    Literal["additive", "differences", "none"] | _Adaptation | _Rule | Sequence[_Rule]
)
"""A registered name, or one or more functions that adapt a case's outcome to the query."""

_Hook: TypeAlias = str | type | Callable[[Row, "Solution"], Any]
ReviseLike: TypeAlias = _Hook | Sequence[_Hook]
"""One or more names, or functions of the query and its solution that give the outcome."""

RetainLike: TypeAlias = (
    Literal["always", "when-wrong", "small-margin"]
    | str
    | type
    | Callable[["Engine", Row], "bool | Iterable[Id]"]
)
"""A registered name, or a function that says whether to keep a case, or which it displaces."""

SelectionLike: TypeAlias = str | type | Callable[["Engine", Any, int], Iterable[Id]]
"""A registered name, or a function of an engine, a size and a seed that gives the ids to keep."""
