"""All that was asked for, apart from what was fitted. Each setting is declared here, once."""

# ruff: noqa: RUF009  (`_setting` makes a field, and no shared default)

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol, Self, cast

import attrs
import numpy as np

from cbr import registry
from cbr.cases import CaseBase
from cbr.cycle.adaptation.base import as_adaptation
from cbr.cycle.aliases import AdaptLike, EnergyLike, K, LocalLike, RetainLike, ReviseLike
from cbr.energy.custom import as_energy
from cbr.energy.outcomes import OutcomeSimilarity
from cbr.errors import InputError, check_count, check_number, check_seed, shown, unknown
from cbr.outcomes import Classes, outcome_type
from cbr.outcomes.costs import (
    ClassWeights,
    Costs,
    check_named,
    checked_class_weights,
    checked_costs,
)
from cbr.similarity.custom import SimilarityLike, as_similarity
from cbr.validation.folds import Grouping

if TYPE_CHECKING:
    from cbr.cycle.state.snapshot import State


def is_auto(choice: object) -> bool:
    return isinstance(choice, str) and choice == "auto"


def checked_k(k: K) -> K:
    return k if k is None or is_auto(k) else check_count("k", k)


def _share(name: str, value: float | None) -> float | None:
    return None if value is None else check_number(name, value, least=0, most=1)


def _switch(value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"relearn must be True or False, not {shown(value)}.")
    return bool(value)


def _function(kind: str, plugin: object) -> Callable[..., Any]:
    found = registry.resolve(kind, plugin)
    if not callable(found):
        raise InputError(f"Expected a name or a function as the {kind} plugin: {shown(plugin)}.")
    return found


def _hooks(given: object) -> tuple[Callable[..., Any], ...]:
    hooks = [] if given is None else given if isinstance(given, list | tuple) else [given]
    return tuple(_function("revise", hook) for hook in hooks)


def _outcome_similarity(given: object) -> OutcomeSimilarity | None:
    return None if given is None else OutcomeSimilarity(_function("local", given))


def _setting(
    default: object,
    *,
    check: Callable[[Any], object] | None = None,
    plugin: Callable[[Any], object] | None = None,
    refits: bool = False,
    kw_only: bool = True,
) -> Any:
    """A field of `Settings`.

    `check` gives the value as a recipe holds it, or raises. `plugin` makes the engine's own object
    of it. `refits` says that a change outdates k and the calibration.
    """
    metadata = {"check": check, "plugin": plugin, "refits": refits}
    return attrs.field(default=default, kw_only=kw_only, metadata=metadata)


@attrs.define(slots=False, eq=False, repr=False, on_setattr=attrs.setters.NO_OP)
class Settings:
    """What `Engine`, `cbr.fit`, `Engine.configure` and the estimators take.

    Args:
        similarity: a registered name, a measure, or a function of two mappings. None takes
            "additive", or "text" for texts alone, or "gower" where there is nothing to learn from.
        reuse: the energy, as a name, an object or a function. None takes the one that suits the
            measure and the cases: "coat" for an ordinary table, and "kernel" for texts, solutions
            or a few cases in classes of very unequal size.
        k: how many cases the energy is taken over; None for all, or "auto".
        outcome_similarity: a function of two outcomes, for CoAT, or for solutions under any energy.
        adapt: how precedents are moved to the query: "additive"; for numbers also "differences", or
            rules `(query, case) -> outcome`; or "none". None takes "additive" under that measure.
        revise: hooks `(query, solution) -> outcome`, which check or repair an answer.
        retain: the retain policy, as a name, an object or a function.
        abstain: answer None where the confidence is below this.
        min_familiarity: answer None where the `familiarity` is below this, such as 0.02.
        costs: by (true class, answered class), what that answer costs. Other errors cost 1. The
            answer is then the class of least expected cost.
        class_weights: by class, a factor on the cost of missing it; or "balanced", for the inverse
            of its share.
        floor: the least number of cases that each class keeps when the base is curated.
        group: a column, such as a patient. Whatever is tuned or calibrated on cases left out
            leaves out the whole group.
        time: a column of dates or numbers. Such a case is answered from earlier cases alone. Under
            the default model, recent cases also weigh more, by as much as that is found to pay.
        relearn: whether the engine learns again by itself, as cases come or answers get worse.
        random_state: seeds a measure that is given by name, and all samples and folds.
    """

    similarity: SimilarityLike | None = _setting(
        "gower", plugin=as_similarity, refits=True, kw_only=False
    )
    reuse: EnergyLike | None = _setting(None, plugin=as_energy, refits=True)
    k: K = _setting(25, check=checked_k, refits=True)
    outcome_similarity: LocalLike | None = _setting(None, plugin=_outcome_similarity, refits=True)
    adapt: AdaptLike | None = _setting(None, plugin=as_adaptation, refits=True)
    revise: ReviseLike | None = _setting(None, plugin=_hooks)
    retain: RetainLike = _setting("always", plugin=partial(_function, "retain"))
    abstain: float | None = _setting(None, check=partial(_share, "abstain"))
    min_familiarity: float | None = _setting(None, check=partial(_share, "min_familiarity"))
    costs: Costs | None = _setting(None, check=checked_costs)
    class_weights: ClassWeights | None = _setting(None, check=checked_class_weights)
    floor: int = _setting(1, check=partial(check_count, "floor"))
    group: str | None = _setting(None, refits=True)
    time: str | None = _setting(None, refits=True)
    relearn: bool = _setting(True, check=_switch)
    random_state: int | None = _setting(0, check=check_seed)


SETTINGS = {field.name: field.metadata for field in attrs.fields(Settings)}
PLUGINS = tuple(name for name, setting in SETTINGS.items() if setting["plugin"])


def check_settings(names: Iterable[str], others: Iterable[str] = ()) -> None:
    known = [*SETTINGS, *others]
    for name in names:
        if name not in known:
            raise unknown("setting", name, known)


class Selection(Protocol):
    """A way to choose the cases that answer, which validation repeats on other cases."""

    def applied(self, state: "State", size: int) -> "State":
        """With about that many of its cases active, and tuned for those."""

    def to_data(self) -> Mapping[str, object] | None:
        """As plain data and plugins, or None if no file can hold it."""


@attrs.frozen(slots=False)
class Recipe(Settings):
    """The settings, checked. `selection` is how the active cases were chosen, if that is known.

    A plugin that was given as an object is here as its latest fit, so no earlier state lingers.
    """

    selection: Selection | None = _setting(None)

    def __attrs_post_init__(self) -> None:
        for name, setting in SETTINGS.items():
            if check := setting["check"]:
                object.__setattr__(self, name, check(getattr(self, name)))

    @property
    def seed(self) -> int:
        return cast(int, self.random_state)

    @property
    def grouping(self) -> Grouping:
        return Grouping(self.group, self.time, fills_time=True)

    @property
    def abstains(self) -> bool:
        return self.abstain is not None or bool(self.min_familiarity)

    def names(self, setting: str) -> bool:
        """Whether a plugin was given by its name, or not at all."""
        return isinstance(getattr(self, setting), str | None)

    def plugin(self, setting: str) -> Any:
        """A new object for a setting that is a plugin. None is for the cases to decide."""
        if setting in ("similarity", "reuse") and getattr(self, setting) is None:
            return None
        if setting == "similarity":
            return as_similarity(self.similarity, self.seed)
        return SETTINGS[setting]["plugin"](getattr(self, setting))

    def settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in SETTINGS}

    def changed(self, **settings: Any) -> Self:
        return attrs.evolve(self, **settings)

    def check(self, cases: CaseBase) -> None:
        """Refuse new settings that do not suit the cases. Stored ones may outlive a class."""
        self.grouping.groups(cases)
        Grouping(time=self.time).times(cases)
        if self.costs or self.class_weights:
            outcome_type(cases).require(Classes, "costs" if self.costs else "class_weights")
            check_named(cases, self.costs, self.class_weights)
