"""A recipe and all that was fitted under it: an engine without its cases."""

import copy
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

import attrs
import numpy as np

from cbr import registry, resources
from cbr.cases import CaseBase
from cbr.cycle.adaptation.curves import Curves
from cbr.cycle.answering.answers import Calibration
from cbr.cycle.recipe import PLUGINS, SETTINGS, Recipe, Selection, is_auto
from cbr.cycle.retain import Always, Policy
from cbr.cycle.reuse import Reuse
from cbr.cycle.trust.scales import Scales
from cbr.cycle.tuning import USUAL_K, short_list, tune_alone, tune_kept
from cbr.cycle.usual import USUAL, decided
from cbr.energy.adapted.energy import Adapted
from cbr.energy.custom import strategy_of
from cbr.energy.kernel import Kernel
from cbr.errors import InputError, TooFewCases
from cbr.lazy import cached_property
from cbr.outcomes import Numbers
from cbr.similarity.base import Similarity
from cbr.similarity.gower import Gower
from cbr.similarity.index import CaseIndex
from cbr.validation.references import References

# An engine that starts empty has nothing to fit on, so it refits at each change up to this size.
PROVISIONAL_SIZE = 100
# Cases that were selected under one of these would not have been under another.
_STEERING = frozenset({"similarity", "reuse", "adapt", "outcome_similarity"})


class Calibrator:
    """Gives the calibration. Retrieval needs none, so it is fitted at the first call, on the cases
    as they were when the rest was fitted.
    """

    def __init__(self, known: Calibration | tuple[Reuse, CaseIndex, int]) -> None:
        self._known = known

    def __call__(self) -> Calibration:
        if not isinstance(self._known, Calibration):
            with resources.turn(self):
                if not isinstance(self._known, Calibration):
                    reuse, index, seed = self._known
                    self._known = tune_alone(reuse, index, choose_k=False, seed=seed).calibration
        return self._known


def _as_given(plugin: Any) -> Any:
    """Without the adapter that an engine puts around a user's own."""
    return getattr(plugin, "wrapped", plugin)


def _names(plugin: object) -> object:
    return (
        list(map(_names, plugin))
        if isinstance(plugin, list)
        else plugin and registry.name_of(plugin)
    )


@attrs.frozen(kw_only=True, slots=False)
class Model:
    """`learnt` fits the plugins, and `fitted` also tunes k and the calibration.

    Attributes:
        recipe: what was asked for.
        plugins: by setting, the object that serves it. One that the cases are yet to decide is
            absent.
        k: the one in use.
        shares: of the classes, by digest, among the cases that were learnt from.
        curated: whether a selection has changed those shares since.
        by_hand: whether the measure came fitted, and so is not to be fitted again unasked.
        provisional: whether it was fitted on too few cases, and so is again at each change.
        stand_in: the measure that serves while the one asked for has too few cases to learn from.
        corrections_reach: whether they sway near queries too. An older file's do after a refit.
        trials: what an "auto" fit compared.
    """

    recipe: Recipe
    plugins: Mapping[str, Any]
    k: int | None
    calibration: Calibrator = attrs.field(factory=lambda: Calibrator(Calibration()))
    scales: Scales = attrs.field(factory=Scales)
    shares: Mapping[int, float] = attrs.field(factory=dict)
    curated: bool = False
    by_hand: bool = False
    provisional: bool = False
    stand_in: Similarity | None = None
    corrections_reach: bool = True
    trials: tuple[Mapping[str, Any], ...] = ()

    @classmethod
    def of(cls, recipe: Recipe) -> "Model":
        """With nothing fitted."""
        model, _ = cls(recipe=recipe, plugins={}, k=None).configured(**recipe.settings())
        return model

    @property
    def measure(self) -> Similarity:
        return self.stand_in or self.plugins["similarity"]

    @property
    def hooks(self) -> tuple[Callable[..., Any], ...]:
        return self.plugins["revise"]

    @property
    def policy(self) -> Policy:
        return self.plugins["retain"]

    @property
    def seed(self) -> int:
        return self.recipe.seed

    @property
    def selection(self) -> Selection | None:
        """How the active cases were chosen: by a plan, or by a policy that displaces cases."""
        return self.recipe.selection or getattr(self.policy, "selection", None)

    @property
    def follows_record(self) -> bool:
        """A policy that declines the easy cases would make the track record look far too bad."""
        keeps_all = type(self.policy) is Always or hasattr(self.policy, "selection")
        return self.recipe.relearn and keeps_all

    @property
    def most_archived(self) -> int | None:
        """How many pruned cases the retain policy keeps, if it bounds them."""
        return getattr(self.policy, "archive", None) if hasattr(self.policy, "selection") else None

    @cached_property
    def reuse(self) -> Reuse:
        energy, adaptation = self.plugins["reuse"], self.plugins["adapt"]
        if isinstance(adaptation, Curves) and not adaptation.fitted:
            adaptation = None  # until there are cases to learn from
        elif isinstance(adaptation, Curves) and type(energy) is Kernel:
            energy = Adapted(**attrs.asdict(energy), free=not adaptation.measure.monotone)
        return Reuse(
            energy,
            self.k,
            self.plugins["outcome_similarity"],
            adaptation,
            costs=self.recipe.costs,
            class_weights=self.recipe.class_weights,
            shares=self.shares,
            curated=self.curated,
            chosen=is_auto(self.recipe.k),
            grouping=self.recipe.grouping,
        )

    def given(self, setting: str) -> Any:
        """The value in use of a setting, in a form that a recipe takes."""
        if setting in PLUGINS:
            plugin = _as_given(self.plugins[setting])
            return list(plugin) if isinstance(plugin, tuple) else plugin
        return self.k if setting == "k" else getattr(self.recipe, setting)

    def named(self, settings: Iterable[str]) -> dict[str, Any]:
        """Those values in use, with each plugin by its name."""
        found = {name: self.given(name) for name in settings}
        return {name: _names(x) if name in PLUGINS else x for name, x in found.items()}

    def replaced(self, **plugins: Any) -> "Model":
        """With other fits of some plugins."""
        held = {
            name: _as_given(x) for name, x in plugins.items() if x and not self.recipe.names(name)
        }
        recipe = self.recipe.changed(**held)
        return attrs.evolve(self, recipe=recipe, plugins={**self.plugins, **plugins})

    def configured(self, **settings: Any) -> tuple["Model", bool]:
        """With those settings in place of its own, and whether that outdates what was fitted."""
        recipe = self.recipe.changed(**settings)
        model = attrs.evolve(self, recipe=recipe)
        model = model.replaced(**{name: recipe.plugin(name) for name in settings.keys() & PLUGINS})
        if "similarity" in settings:
            by_hand = bool(recipe.similarity) and model.plugins["similarity"].fitted
            model = attrs.evolve(model, stand_in=None, by_hand=by_hand)
        if "k" in settings:
            model = attrs.evolve(model, k=USUAL_K if isinstance(recipe.k, str) else recipe.k)
        if not _STEERING.isdisjoint(settings):
            model = attrs.evolve(model.selected_by(None), trials=())
            model = model._undecided({"reuse", "adapt", *settings})
        return model, any(SETTINGS[name]["refits"] for name in settings)

    def _undecided(self, settings: Collection[str]) -> "Model":
        """Without those of these plugins that the recipe leaves to the cases."""
        left = [x for x in USUAL if x in settings and getattr(self.recipe, x) is None]
        return attrs.evolve(self, plugins={x: self.plugins[x] for x in self.plugins.keys() - left})

    def learnt(
        self, cases: CaseBase, *, anew: bool, same_kinds: bool = False
    ) -> tuple["Model", CaseIndex]:
        """Fit the plugins that are not fitted or, with `anew`, a copy of each.

        With `anew`, the cases choose again the plugins that the recipe leaves open, unless those
        are to be of the `same_kinds`. k, the calibration and the conformal scores stay.
        """
        model = self._undecided(USUAL) if anew and not same_kinds else self
        model = model._with_measure(cases, anew)
        index = CaseIndex(cases, model.measure)
        scales = Scales(scores=self.scales.scores, abridged=self.scales.abridged)
        model = attrs.evolve(model, scales=scales)
        if cases.schema.outcome is None:
            return model, index
        model = model._with_reuse(index, anew)
        # The few cases that a selection kept do not show how common each class is.
        if anew or not self.curated:
            model = attrs.evolve(model, shares=index.outcome_type.shares(index.targets()))
        return model, index

    def _with_measure(self, cases: CaseBase, anew: bool) -> "Model":
        model = attrs.evolve(self, plugins=decided(self.recipe, self.plugins, cases))
        wanted = model.plugins["similarity"]
        if self.stand_in is not None and not anew:
            self.stand_in.prepare(cases)
            return model
        unfounded = not len(cases) and not wanted.fitted
        wanted = copy.deepcopy(wanted) if anew else wanted
        if anew or not wanted.fitted:
            wanted.group = self.recipe.group
            if wanted.learned:
                wanted.grouping = self.recipe.grouping
                wanted.adapted = isinstance(model.plugins["adapt"], Curves)
        stand_in = None
        try:
            wanted = wanted.fit(cases) if anew else wanted.prepare(cases)
        except TooFewCases:
            if not (unfounded or self.provisional or self.recipe.similarity is None):
                raise
            stand_in = Gower()
            stand_in.group = self.recipe.group
            stand_in.fit(cases)
        return attrs.evolve(
            model.replaced(similarity=wanted),
            stand_in=stand_in,
            by_hand=self.by_hand and not anew,
            provisional=unfounded or stand_in is not None or (self.provisional and not anew),
        )

    def _with_reuse(self, index: CaseIndex, anew: bool) -> "Model":
        cases = index.cases
        energy, adaptation, alike = map(self.plugins.get, ("reuse", "adapt", "outcome_similarity"))
        assert energy is not None
        provisional = self.provisional
        if adaptation is not None:
            if not (isinstance(adaptation, Curves) and type(energy) is Kernel):
                way_out = 'Use adapt="additive" under the kernel, or declare a numeric outcome.'
                index.outcome_type.require(Numbers, "Adaptation", way_out)
            try:
                adaptation = adaptation.fitted_to(index, self.recipe.grouping, self.seed, anew=anew)
            except TooFewCases:
                adaptation, provisional = Curves(), True
        if alike is not None:
            if not (energy.uses_pairs or cases.schema.has_solutions):
                raise InputError(f"Only CoAT takes an outcome similarity, not {energy!r}.")
            what = "outcome similarity"
            alike = type(alike)(
                registry.fitted(alike.wrapped, what, lambda: cases.extras.values(0), anew=anew)
            )
        energy = energy.fitted_to(cases, anew=anew)
        model = self.replaced(reuse=energy, adapt=adaptation, outcome_similarity=alike)
        return attrs.evolve(model, provisional=provisional)

    def fitted(
        self, cases: CaseBase, active: np.ndarray | None = None, *, anew: bool
    ) -> tuple["Model", CaseIndex]:
        """Learnt from all those cases, and tuned to answer from the ones at `active`.

        The few that maintenance keeps are no sample to learn from, or to leave out in turn.
        """
        model, index = self.learnt(cases, anew=anew)
        model = attrs.evolve(model, corrections_reach=self.corrections_reach or anew)
        if active is None or len(active) == len(cases):
            return attrs.evolve(model, curated=self.curated and not anew).tuned_on(index), index
        return model.tuned_on(index, active), index.take(active)

    def tuned_on(self, index: CaseIndex, kept: np.ndarray | None = None) -> "Model":
        """With an "auto" k and the calibration for answering from the index, or a part of it."""
        reuse, choose_k = self.reuse, is_auto(self.recipe.k)
        model = attrs.evolve(self, scales=Scales())
        if index.cases.schema.outcome is None or (kept is not None and not len(kept)):
            return model
        if kept is not None:
            references = References.within(index, reuse.grouping)
            ks = self._ks_among(index, len(kept)) if choose_k else [self.k]
            tuned = tune_kept(reuse, index, references, kept, ks, self.seed)
            return model.tuned(tuned.k, tuned.calibration)
        if not choose_k:
            return attrs.evolve(model, calibration=Calibrator((reuse, index, self.seed)))
        tuned = tune_alone(reuse, index, choose_k=True, seed=self.seed)
        return attrs.evolve(model, k=tuned.k, calibration=Calibrator(tuned.calibration))

    def _ks_among(self, index: CaseIndex, size: int) -> list[int | None] | None:
        """Cases that were selected for a few values of k keep to those."""
        reuse = self.reuse
        strategy = strategy_of(reuse.energy, index.outcome_type, reuse.outcome_similarity)
        meant = strategy.swaps(size, short_list(reuse, index, size), None)[0].ks
        return meant if self.k in meant else None

    def with_k(self, k: int | None) -> "Model":
        """If k was "auto", the next fit still chooses it."""
        recipe = self.recipe if is_auto(self.recipe.k) else self.recipe.changed(k=k)
        return attrs.evolve(self, recipe=recipe, k=k)

    def tuned(self, k: int | None, calibration: Calibration) -> "Model":
        """For the cases that a selection keeps."""
        return attrs.evolve(
            self.with_k(k), curated=True, calibration=Calibrator(calibration), scales=Scales()
        )

    def recalibrated(self, **fields: Any) -> "Model":
        """With those fields of the calibration, as the tests of a stream have taught them."""
        calibration = attrs.evolve(self.calibration(), **fields)
        return attrs.evolve(self, calibration=Calibrator(calibration))

    def selected_by(self, selection: Selection | None) -> "Model":
        return attrs.evolve(self, recipe=self.recipe.changed(selection=selection))
