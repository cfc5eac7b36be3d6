"""What the shell, the report and the server share."""

import datetime as dt

import numpy as np
import pytest

import cbr
from cbr.views import charts, columns, maps, models, outcomes

TABLE = {
    "wood": ["oak", "elm", "oak", None, "ash", "oak"],
    "use": ["peg", "peg", "beam", "beam", "beam", "rail"],
    "note": list("abcdef"),
    "size": [1, 2, 8, 9, 10, 20],
}
CASES = cbr.CaseBase.from_table(TABLE, "use", ignore=["note"])


def test_the_shell_and_the_server_describe_the_same_columns():
    listing, rest = columns.overview(CASES)
    assert not rest and listing.rows == [
        ["wood", "category", 1, "oak, elm, ash"],
        ["use", "outcome, class", 0, "beam, peg, rail"],
        ["note", "ignored", 0, "a, b, c, d, … (6 in all)"],
        ["size", "number", 0, "1 to 20"],
    ]
    wood, use, note, size = columns.described(CASES)
    assert wood["choices"] == ["ash", "elm", "oak"] and (size["low"], size["high"]) == (1, 20)
    assert (use["role"], note["role"]) == ("outcome", "ignored")


def test_a_model_lists_only_the_settings_that_have_an_effect():
    engine = cbr.Engine(CASES, reuse="vote", k=1, abstain=0.6, costs={("peg", "beam"): 2.5})
    assert models.fields(engine) == {
        "Cases": "6",
        "Outcome": "use, a class (one of 3)",
        "Similarity": "gower",
        "Reuse": "vote, over the nearest 1 case",
        "Abstain": "below a confidence of 60.0%",
        "Costs": "2.5 for peg taken as beam",
        "Retain": "always",
    }


def test_rare_outcomes_share_a_band_and_numbers_fall_into_ranges():
    bands, names, ordered = outcomes.bands(CASES, ranges=2, kinds=1)
    assert (bands.tolist(), names, ordered) == ([1, 1, 0, 0, 0, 1], ["beam", "2 more"], False)
    sizes = cbr.CaseBase.from_table(TABLE, "size", kinds={"size": "number"})
    bands, names, ordered = outcomes.bands(sizes, ranges=2, kinds=1)
    assert (bands.tolist(), names, ordered) == ([0, 0, 0, 1, 1, 1], ["1 to 8", "9 to 20"], True)


@pytest.mark.parametrize(("kept_count", "kept_drawn"), [(3, 3), (20, 5), (38, 8)])
def test_a_map_has_the_marked_cases_and_up_to_half_kept_ones(monkeypatch, kept_count, kept_drawn):
    monkeypatch.setattr(maps, "MOST_POINTS", 10)
    cases = cbr.CaseBase.from_table({"x": range(40)})
    kept = np.arange(40) < kept_count
    drawn = maps.drawn(cases, kept, np.array([39]))
    assert len(drawn) == 10 and 39 in drawn
    # Kept cases fill the room that the others leave.
    assert kept[drawn].sum() == kept_drawn


def test_the_curve_of_a_date_lies_on_a_time_axis():
    days = np.arange(60) ** 2
    table = {"sold": np.datetime64("1970-01-01") + days, "y": days + 0.5}
    (chart,) = charts.learned_curves(cbr.Engine(cbr.CaseBase.from_table(table, "y"), "additive"))
    for place, label in [*chart.x.ticks, *((x, tip) for x, _, tip in chart.lines[0].points)]:
        since = dt.datetime.fromisoformat(label) - dt.datetime(1970, 1, 1)
        assert since / dt.timedelta(days=1) == pytest.approx(place)
