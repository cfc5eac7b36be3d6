"""An engine's settings and everything that is fitted: all but the cases."""

import copy
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from cbr import registry
from cbr.cases import CaseBase
from cbr.cycle.adapt import as_adaptation
from cbr.cycle.retain import Policy
from cbr.cycle.reuse import Calibration, Reuse
from cbr.cycle.trust.scales import Yardsticks
from cbr.cycle.tuning import KS, short_list, tune_alone, tune_kept
from cbr.energy.custom import as_energy, strategy_of
from cbr.energy.outcomes import OutcomeSimilarity
from cbr.errors import InputError, TooFewCases, check_count, check_number, check_seed, shown
from cbr.outcomes import Classes, Numbers, outcome_type
from cbr.outcomes.costs import (
    ClassWeights,
    Costs,
    check_named,
    checked_class_weights,
    checked_costs,
)
from cbr.similarity.base import Similarity
from cbr.similarity.custom import as_similarity
from cbr.similarity.gower import Gower
from cbr.similarity.index import CaseIndex
from cbr.validation.folds import Grouping
from cbr.validation.references import References

# An engine that starts empty has nothing to fit on, so it refits at each change up to this size.
PROVISIONAL_SIZE = 100
# The field that a setting is kept in, where the names differ: of `Model`, and of its `Reuse`.
_FIELDS = {"similarity": "measure", "revise": "hooks", "retain": "policy", "random_state": "seed"}
_REUSE_FIELDS = {"reuse": "energy", "adapt": "adaptation", "group": "grouping", "time": "grouping"}


class Calibrator:
    """Gives the calibration. Retrieval needs none, so it is fitted at the first call, on the cases
    as they were when the rest was fitted.
    """

    def __init__(self, known: Calibration | tuple[Reuse, CaseIndex, int]) -> None:
        self._known = known

    def __call__(self) -> Calibration:
        known = self._known
        if isinstance(known, Calibration):
            return known
        reuse, index, seed = known
        self._known = fitted = tune_alone(reuse, index, choose_k=False, seed=seed).calibration
        return fitted


def _callable(kind: str, plugin: Any) -> Any:
    found = registry.resolve(kind, plugin)
    if not callable(found):
        raise InputError(f"Expected a name or a function as the {kind} plugin: {shown(plugin)}.")
    return found


def _share(option: str, value: float | None) -> float | None:
    return None if value is None else check_number(option, value, least=0, most=1)


@attrs.frozen(kw_only=True)
class Model:
    """`choose_k` says that k was "auto". `trials` records what an "auto" fit compared.

    `waiting` is a measure that has too few cases to learn from, for which Gower stands in.
    `selector` is the selection method that kept the cases, if it was not the default. It is not
    stored.
    """

    measure: Similarity
    reuse: Reuse
    calibration: Calibrator = attrs.field(factory=lambda: Calibrator(Calibration()))
    choose_k: bool = False
    hooks: tuple[Any, ...] = ()
    policy: Policy
    abstain: float | None = None
    min_familiarity: float | None = None
    floor: int = 1
    selector: Any = None
    yardsticks: Yardsticks = attrs.field(factory=Yardsticks)
    seed: int = 0
    provisional: bool = False
    waiting: Similarity | None = None
    trials: tuple[Mapping[str, Any], ...] = ()

    @classmethod
    def of(
        cls,
        *,
        similarity: Any,
        reuse: Any,
        k: int | str | None,
        outcome_similarity: Any,
        adapt: Any,
        revise: Any,
        retain: Any,
        abstain: float | None,
        random_state: int | None,
        min_familiarity: float | None = None,
        costs: Costs | None = None,
        class_weights: ClassWeights | None = None,
        floor: int = 1,
        group: str | None = None,
        time: str | None = None,
    ) -> "Model":
        """From the arguments of `Engine`, checked. Nothing is fitted."""
        choose_k = isinstance(k, str) and k == "auto"
        size = KS[-2] if choose_k else k if k is None else check_count("k", k)
        if outcome_similarity is not None:
            outcome_similarity = OutcomeSimilarity(_callable("local", outcome_similarity))
        hooks = [] if revise is None else revise if isinstance(revise, list | tuple) else [revise]
        seed = check_seed(random_state)
        return cls(
            measure=as_similarity(similarity, seed),
            reuse=Reuse(
                as_energy(reuse),
                size,
                outcome_similarity,
                as_adaptation(adapt),
                costs=checked_costs(costs),
                class_weights=checked_class_weights(class_weights),
                grouping=Grouping(group, time),
            ),
            choose_k=choose_k,
            hooks=tuple(_callable("revise", hook) for hook in hooks),
            policy=_callable("retain", retain),
            abstain=_share("abstain", abstain),
            min_familiarity=_share("min_familiarity", min_familiarity),
            floor=check_count("floor", floor),
            seed=seed,
        )

    @property
    def abstains(self) -> bool:
        return self.abstain is not None or bool(self.min_familiarity)

    def check(self, cases: CaseBase) -> None:
        """Refuse new settings that do not suit the cases. Stored ones may outlive a class."""
        reuse = self.reuse
        reuse.grouping.groups(cases)
        reuse.grouping.times(cases)
        if reuse.costs or reuse.class_weights:
            outcome_type(cases).require(Classes, "costs" if reuse.costs else "class_weights")
            check_named(cases, reuse.costs, reuse.class_weights)

    def fitted_to(self, cases: CaseBase, *, anew: bool) -> tuple["Model", CaseIndex]:
        """Fit what is not fitted or, with `anew`, a copy of everything."""
        unfounded = not len(cases) and not self.measure.fitted
        provisional = unfounded or (self.provisional and not anew)
        wanted, waiting = (
            (self.waiting or self.measure, None) if anew else (self.measure, self.waiting)
        )
        wanted = copy.deepcopy(wanted) if anew else wanted
        if wanted.learned and (anew or not wanted.fitted):
            wanted.grouping = self.reuse.grouping  # type: ignore[attr-defined]
        try:
            measure = wanted.fit(cases) if anew else wanted.prepare(cases)
        except TooFewCases:
            if not (unfounded or self.provisional):
                raise
            measure, waiting, provisional = Gower().fit(cases), wanted, True
        index = CaseIndex(cases, measure)
        model = attrs.evolve(
            self, measure=measure, provisional=provisional, waiting=waiting, yardsticks=Yardsticks()
        )
        if cases.schema.outcome is None:
            return model, index
        reuse = model._fitted_reuse(index, anew)
        calibration = Calibrator((reuse, index, self.seed))
        if self.choose_k:
            tuned = tune_alone(reuse, index, choose_k=True, seed=self.seed)
            reuse, calibration = attrs.evolve(reuse, k=tuned.k), Calibrator(tuned.calibration)
        return attrs.evolve(model, reuse=reuse, calibration=calibration), index

    def relearnt(self, cases: CaseBase, *, anew: bool = True) -> tuple["Model", CaseIndex]:
        """As `fitted_to`, but `k`, the calibration and the conformal scores stay."""
        fresh, index = attrs.evolve(self, choose_k=False).fitted_to(cases, anew=anew)
        model = attrs.evolve(
            self,
            measure=fresh.measure,
            waiting=fresh.waiting,
            reuse=attrs.evolve(fresh.reuse, curated=self.reuse.curated, chosen=self.choose_k),
            yardsticks=Yardsticks(scores=self.yardsticks.scores, abridged=self.yardsticks.abridged),
        )
        return model, index

    def refitted(
        self, cases: CaseBase, active: np.ndarray, *, anew: bool = True
    ) -> tuple["Model", CaseIndex]:
        """Fitted on all those cases, to answer from the ones at `active`.

        The few that maintenance keeps are no sample to learn from, or to leave out in turn.
        """
        if len(active) == len(cases):
            return self.fitted_to(cases, anew=anew)
        model, index = self.relearnt(cases, anew=anew)
        if len(active) and cases.schema.outcome is not None:
            model = model.keeping(index, active)
        return model, index.take(active)

    def keeping(self, index: CaseIndex, kept: np.ndarray) -> "Model":
        """Tuned to answer from some of the cases that it was fitted on."""
        reuse, ks = self.reuse, None if self.choose_k else [self.reuse.k]
        if ks is None:
            # Cases that were selected for a few values of k keep to those.
            strategy = strategy_of(reuse.energy, index.outcome_type, reuse.outcome_similarity)
            meant = strategy.swaps(len(kept), short_list(reuse, index, len(kept)), None)[0].ks
            ks = meant if reuse.k in meant else None
        tuned = tune_kept(
            reuse, index, References.within(index, reuse.grouping), kept, ks, self.seed
        )
        return self.tuned(tuned.k, tuned.calibration)

    def _fitted_reuse(self, index: CaseIndex, anew: bool) -> Reuse:
        reuse, cases = self.reuse, index.cases
        adaptation, alike = reuse.adaptation, reuse.outcome_similarity
        if adaptation is not None:
            way_out = "Use a revise hook, or declare a numeric outcome."
            index.outcome_type.require(Numbers, "Adaptation", way_out)
            adaptation = adaptation.fitted_to(index, anew=anew)
        if alike is not None:
            if not (reuse.energy.uses_pairs or cases.schema.has_solutions):
                raise InputError(f"Only CoAT takes an outcome similarity, not {reuse.energy!r}.")
            measure = alike.wrapped
            if hasattr(measure, "fit") if anew else registry.needs_fit(measure):
                with registry.blaming(measure, "outcome similarity"):
                    measure = copy.deepcopy(measure)
                    measure.fit(cases.extras.values(0))
                alike = OutcomeSimilarity(measure)
        # The few cases that a selection kept do not show how common each class is.
        curated = reuse.curated and not anew
        return attrs.evolve(
            reuse,
            energy=reuse.energy.fitted_to(cases, anew=anew),
            outcome_similarity=alike,
            adaptation=adaptation,
            shares=reuse.shares if curated else index.outcome_type.shares(index.targets()),
            curated=curated,
            chosen=self.choose_k,
        )

    def tuned(self, k: int | None, calibration: Calibration) -> "Model":
        """For the cases that a selection keeps."""
        reuse = attrs.evolve(self.reuse, k=k, curated=True)
        return attrs.evolve(
            self, reuse=reuse, calibration=Calibrator(calibration), yardsticks=Yardsticks()
        )

    def configured(self, given: Mapping[str, Any]) -> tuple["Model", bool]:
        """With those settings in place of its own, and whether that outdates what was fitted."""
        cheap: dict[str, Any] = {"similarity": "gower", "reuse": "coat"}
        new = Model.of(**self.settings() | cheap | dict(given))
        own, inner = {}, {}
        for name in given:
            if (field := _FIELDS.get(name, name)) != "reuse" and hasattr(new, field):
                own[field] = getattr(new, field)
            else:
                field = _REUSE_FIELDS.get(name, name)
                inner[field] = getattr(new.reuse, field)
        if "similarity" in given:
            own["waiting"] = None
        if "k" in given:
            own["choose_k"] = new.choose_k
        if "similarity" in given or "reuse" in given:
            own["trials"] = ()
        model = attrs.evolve(self, reuse=attrs.evolve(self.reuse, **inner), **own)
        # Costs weigh the probabilities, and do not change them.
        return model, bool(inner.keys() - {"costs", "class_weights"}) or "similarity" in given

    def settings(self) -> dict[str, Any]:
        """The arguments of `of`."""
        reuse = self.reuse
        return {
            "similarity": self.measure,
            "reuse": reuse.energy,
            "k": reuse.k,
            "outcome_similarity": reuse.outcome_similarity and reuse.outcome_similarity.wrapped,
            "adapt": getattr(reuse.adaptation, "rules", reuse.adaptation),
            "revise": list(self.hooks),
            "retain": self.policy,
            "abstain": self.abstain,
            "random_state": self.seed,
            "min_familiarity": self.min_familiarity,
            "costs": reuse.costs,
            "class_weights": reuse.class_weights,
            "floor": self.floor,
            "group": reuse.grouping.group,
            "time": reuse.grouping.time,
        }

    def to_data(self) -> dict[str, Any]:
        """What a model file holds, through `codec.encode(..., registry.describe)`."""
        return {
            "settings": self.settings(),
            "calibration": attrs.asdict(self.calibration()),
            "choose_k": self.choose_k,
            "provisional": self.provisional,
            "waiting": self.waiting,
            "trials": list(self.trials),
            "shares": list(map(list, self.reuse.shares.items())),
            "curated": self.reuse.curated,
            "yardsticks": self.yardsticks.to_data(),
        }

    @classmethod
    def from_data(cls, data: Mapping[str, Any], cases: CaseBase) -> tuple["Model", CaseIndex]:
        """The inverse of `to_data`. Only a plugin that keeps no state is fitted again."""
        model, index = cls.of(**data["settings"]).fitted_to(cases, anew=False)
        shares = {
            int(key): check_number("A share", x, least=0) for key, x in data.get("shares", ())
        }
        model = attrs.evolve(
            model,
            reuse=attrs.evolve(
                model.reuse,
                shares=shares or model.reuse.shares,
                curated=bool(data.get("curated")),
                chosen=bool(data["choose_k"]),
            ),
            yardsticks=Yardsticks.from_data(data.get("yardsticks", {})),
            calibration=Calibrator(Calibration(**data["calibration"])),
            choose_k=bool(data["choose_k"]),
            provisional=bool(data["provisional"]),
            waiting=data.get("waiting") and as_similarity(data["waiting"], model.seed),
            trials=tuple(map(dict, data["trials"])),
        )
        return model, index
