"""A model: its settings, how they were chosen, and its history."""

import datetime as dt
from collections.abc import Mapping
from typing import Any

import numpy as np

from cbr.cycle import Engine
from cbr.cycle.inner import SETTINGS, Event, by_period, state_of
from cbr.formatting import counted, percent, rounded, value_text
from cbr.outcomes import outcome_type
from cbr.views import Listing
from cbr.views.scores import score_text

_PERIODS = 6  # of a track record, which must fit on a screen with the rest
_MOST_IDS = 5  # on the line of a change


def settings(engine: Engine) -> dict[str, Any]:
    """The options of `Engine` as they are in use, with each plugin by its name."""
    return state_of(engine).model.named(SETTINGS)


def reach(k: int | None) -> str:
    """The cases that an answer rests on."""
    return "every case" if k is None else f"the nearest {counted(k, 'case')}"


def fields(engine: Engine) -> dict[str, str]:
    """The size, the outcome, and each setting that has an effect."""
    cases = engine.cases
    archived = len(engine.archive)
    given = settings(engine)
    found = {
        "Cases": f"{len(cases):,}" + f", and {archived:,} archived" * bool(archived),
        "Outcome": "none, so the model only retrieves",
        "Similarity": given["similarity"],
    }
    if cases.schema.outcome is not None:
        found["Outcome"] = f"{cases.schema.outcome.name}, {outcome_type(cases).summary()}"
        found["Reuse"] = f"{given['reuse']}, over {reach(engine.k)}"
    bars = {"confidence": given["abstain"], "familiarity": given["min_familiarity"]}
    weights = given["class_weights"] or {}
    if not isinstance(weights, str):
        weights = ", ".join(f"{value_text(label)} {rounded(x, 6)}" for label, x in weights.items())
    found |= {
        "Adapt": ", ".join(np.ravel(given["adapt"] or [])),
        "Revise": ", ".join(given["revise"]),
        "Abstain": ", or ".join(
            f"below a {name} of {percent(bar)}" for name, bar in bars.items() if bar is not None
        ),
        "Costs": ", ".join(
            f"{rounded(cost, 6)} for {value_text(truth)} taken as {value_text(answer)}"
            for (truth, answer), cost in (given["costs"] or {}).items()
        ),
        "Class weights": weights,
        "Floor": counted(given["floor"], "case") if given["floor"] > 1 else "",
        "Group": given["group"],
        "Time": given["time"],
        "Retain": given["retain"],
        "Relearn": "" if given["relearn"] else "only on a refit",
    }
    return {name: text for name, text in found.items() if text}


def trials(engine: Engine) -> Listing:
    """What "auto" compared, for an engine that has `trials`."""
    metric = outcome_type(engine.cases).metric
    rows = [
        [x["similarity"], x["reuse"], score_text(metric, x["score"]), "chosen" * x["chosen"]]
        for x in engine.trials
    ]
    return Listing(["similarity tried", "reuse", f"inner {metric}", ""], rows)


def choice(engine: Engine) -> str | None:
    """Why "auto" took this similarity, if that needs saying."""
    return next((trial["reason"] for trial in engine.trials if trial.get("reason")), None)


def track_record(engine: Engine) -> Listing:
    """How the retained cases were answered, by period."""
    state = state_of(engine)
    periods = by_period(state, _PERIODS)
    error = rounded if periods and state.index.outcome_type.interpolates else percent

    def row(period: Mapping[str, Any]) -> list[str]:
        shares = [period["coverage"], period["unfamiliar"]]
        return [
            value_text(period["last"]),
            f"{period['cases']:,}",
            error(period["error"]),
            error(period["constant_error"]),
            *("" if share is None else percent(share) for share in shares),
        ]

    header = ["retained up to", "cases", "error", "a constant's", "90% coverage", "unfamiliar"]
    return Listing(header, list(map(row, periods)))


def _detail(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{name}={value_text(each)}" for name, each in value.items())
    return value_text(value)


def _change(event: Event) -> list[str]:
    time = dt.datetime.fromtimestamp(event.time, dt.UTC).strftime("%Y-%m-%d %H:%M:%S")
    ids = ", ".join(map(value_text, event.ids[:_MOST_IDS]))
    if len(event.ids) > _MOST_IDS:
        ids += f" and {len(event.ids) - _MOST_IDS:,} more"
    detail = " ".join(f"{name} {_detail(value)}" for name, value in event.detail.items())
    return [time, event.action, ": ".join(filter(None, [ids, detail]))]


def history(engine: Engine) -> Listing:
    return Listing(["time (UTC)", "change", "cases"], list(map(_change, engine.history)))
