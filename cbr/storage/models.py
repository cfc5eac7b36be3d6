"""A model as the record that a file holds, and back. docs/storage.md gives the layout."""

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from cbr import codec, registry
from cbr.cases import CaseBase
from cbr.cycle.answering.answers import Calibration
from cbr.cycle.model import Calibrator, Model
from cbr.cycle.recipe import PLUGINS, SETTINGS, Recipe
from cbr.cycle.trust.scales import Scales, Scores
from cbr.errors import check_count, check_number
from cbr.maintenance.selection.repeating import Selection
from cbr.similarity.custom import as_similarity
from cbr.similarity.index import CaseIndex
from cbr.storage import migrations
from cbr.storage.checks import expect


def to_data(model: Model) -> Any:
    """A plugin that was given as an object is stored once, with what was fitted."""
    recipe, scales = model.recipe, model.scales
    asked = [name for name in SETTINGS if name not in PLUGINS or recipe.names(name)]
    data = {
        "recipe": {name: getattr(recipe, name) for name in asked},
        "selection": recipe.selection and recipe.selection.to_data(),
        "fitted": {name: model.given(name) for name in (*PLUGINS, "k")},
        "calibration": attrs.asdict(model.calibration()),
        "shares": list(map(list, model.shares.items())),
        "stand_in": model.stand_in,
        "trials": list(model.trials),
        "scales": {
            "closeness": scales.closeness.get(frozenset()),
            "plain": scales.plain,
            "abridged": scales.abridged,
            "skips_gaps": scales.skips_gaps,
            "basic_bounds": scales.basic_bounds,
            "scores": scales.scores and list(scales.scores),
        },
        "curated": model.curated,
        "by_hand": model.by_hand,
        "corrections_reach": model.corrections_reach,
        "provisional": model.provisional,
    }
    return codec.encode(data, registry.describe)


def from_data(encoded: Any, cases: CaseBase) -> tuple[Model, CaseIndex]:
    """Only a plugin that keeps no state is fitted again."""
    data = migrations.model(codec.decode(encoded, registry.rebuild))
    fitted = dict(data["fitted"])
    k = fitted.pop("k")
    in_use = Model.of(Recipe(**data["recipe"] | fitted))
    selection = Selection.from_data(data["selection"])
    model = attrs.evolve(
        in_use,
        recipe=in_use.recipe.changed(**data["recipe"], selection=selection),
        plugins={"adapt": None, **in_use.plugins},
        k=None if k is None else check_count("k", k),
        calibration=Calibrator(Calibration(**data["calibration"])),
        stand_in=data["stand_in"] and as_similarity(data["stand_in"]),
        trials=tuple(map(dict, data["trials"])),
        curated=bool(data["curated"]),
        by_hand=bool(data["by_hand"]),
        corrections_reach=bool(data["corrections_reach"]),
        provisional=bool(data["provisional"]),
    )
    model, index = model.learnt(cases, anew=False)
    shares = {int(key): check_number("A share", x, least=0) for key, x in data["shares"]}
    return attrs.evolve(model, shares=shares or model.shares, scales=_scales(data["scales"])), index


def _scales(data: Mapping[str, Any]) -> Scales:
    found = Scales(abridged=bool(data["abridged"]), skips_gaps=bool(data.get("skips_gaps")))
    found.basic_bounds = bool(data.get("basic_bounds"))
    if data["closeness"] is not None:
        found.closeness[frozenset()] = _sorted(data["closeness"])
    if data["plain"] is not None:
        found.plain = as_similarity(data["plain"])
    if data["scores"] is not None:
        found.scores = _scores(*data["scores"])
    return found


def _scores(values: Any, offset: Any, classes: Any = None) -> Scores:
    values = _sorted(values)
    if classes is not None:
        classes = np.asarray(classes, np.int64)
        expect(classes.shape == values.shape, "a table of scores is malformed")
    return Scores(values, check_number("offset", offset, positive=True), classes)


def _sorted(stored: Any) -> np.ndarray:
    values = np.asarray(stored, np.float64)
    expect(values.ndim == 1 and not np.isnan(values).any(), "a table of scores is malformed")
    return np.sort(values)
