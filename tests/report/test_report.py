import html
import json
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

import cbr
from cbr.errors import CBRError, InputError
from cbr.maintenance import Plan, select, validate
from cbr.report import contents, write_report
from cbr.views import maps

SCRIPT = (
    "</script><script>document.title='run'</script><img src=x onerror=\"document.title='run'\">"
)

# It frames the report, untouched, so that the report's own content policy stays in force.
DRIVER = """<!DOCTYPE html><meta charset="utf-8"><pre></pre><iframe src="report.html"></iframe>
<script>
onload = () => {
  const page = frames[0].document, all = (selector) => [...page.querySelectorAll(selector)];
  const texts = (selector) => all(selector).map((node) => node.textContent);
  const column = (place) => texts(`#cases td:nth-child(${place + 1})`);
  const click = (node) => node.dispatchEvent(new MouseEvent("click", { bubbles: true }));
  const sorted = (place) => { click(all("#cases th button")[place]); return column(place); };
  const type = (id, value) => {
    page.getElementById(id).value = value;
    page.getElementById(id).dispatchEvent(new Event("input"));
  };
  const seen = { title: page.title, headings: texts("#cases th"), ids: column(0) };
  seen.notes = column(8);
  seen.elements = [all("script").length, all("img").length];
  seen.suspect = texts("#suspects summary b");
  seen.up = sorted(7);
  click(page.getElementById("next"));
  seen.upNext = column(7);
  seen.down = sorted(7);
  seen.byId = sorted(0);
  type("plan", "keep");
  seen.kept = column(0);
  type("plan", "");
  type("search", "C59");
  seen.found = column(0);
  click(page.querySelector('#map [data-row="57"]'));
  seen.picked = texts("#cases .itself td")[0];
  document.querySelector("pre").textContent = JSON.stringify(seen);
};
</script>"""


def engine_of(columns, **options):
    return cbr.Engine(cbr.CaseBase.from_table(columns, "y"), **options)


def simple(size=40):
    x = np.linspace(0, 1, size)
    return {"x": x, "y": np.where(x < 0.5, "low", "high")}


def page_of(tmp_path, engine, plan):
    write_report(tmp_path / "report.html", engine, plan)
    return (tmp_path / "report.html").read_text("utf-8")


@pytest.fixture(scope="module")
def browsed(tmp_path_factory):
    """The plan, and what Chromium saw as it used a report whose every text holds a script."""
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if browser is None:
        pytest.skip("chromium is not on PATH")
    folder = tmp_path_factory.mktemp("report")
    y = [SCRIPT if row < 30 else "plain" for row in range(60)]
    y[5] = "plain"
    columns = {
        f"id{SCRIPT}": [SCRIPT if row == 5 else f"c{row}" for row in range(60)],
        f"x{SCRIPT}": [None if row == 9 else 2.5 * row - 20 for row in range(60)],
        "note": [SCRIPT] * 60,
        f"y{SCRIPT}": y,
    }
    cases = cbr.CaseBase.from_table(columns, f"y{SCRIPT}", id=f"id{SCRIPT}")
    engine = cbr.Engine(cases)
    plan = select(engine, 6, method="k-medoids")
    write_report(folder / "report.html", engine, plan, title=SCRIPT)
    (folder / "driver.html").write_text(DRIVER)
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync --dump-dom"
    flags += " --disable-background-networking --disable-component-update"
    flags += " --allow-file-access-from-files"
    flags += " --no-sandbox" if hasattr(os, "geteuid") and os.geteuid() == 0 else ""
    places = [f"--user-data-dir={folder / 'profile'}", (folder / "driver.html").as_uri()]
    done = subprocess.run(
        [browser, *flags.split(), *places], capture_output=True, text=True, timeout=180, check=True
    )
    return plan, json.loads(html.unescape(re.search("<pre>(.*?)</pre>", done.stdout)[1]))


def test_text_stays_text_in_the_browser(browsed):
    _, seen = browsed
    assert seen["title"] == SCRIPT and seen["elements"] == [2, 0]
    assert {f"id{SCRIPT}", f"x{SCRIPT}", f"y{SCRIPT}"} <= set(seen["headings"])
    assert seen["ids"][5] == SCRIPT and set(seen["notes"]) == {SCRIPT}
    assert seen["suspect"][:3] == [SCRIPT, "plain", SCRIPT]


def test_the_table_sorts_all_its_pages(browsed):
    _, seen = browsed
    values = [f"{2.5 * row - 20:g}" for row in range(60) if row != 9]
    assert seen["up"] + seen["upNext"] == [*values, ""]
    assert seen["down"] == values[::-1][:50]
    assert seen["byId"].index("c9") + 1 == seen["byId"].index("c10")


def test_the_filters_and_the_map_find_cases(browsed):
    plan, seen = browsed
    assert sorted(seen["kept"]) == sorted(plan.kept)
    assert "c59" in seen["found"] and "c0" not in seen["found"]
    assert seen["picked"] == "c57"


def test_the_figures_are_those_of_the_curve_and_nothing_is_fetched(tmp_path):
    engine = engine_of(simple())
    plan = select(engine, 4, method="random")
    page = page_of(tmp_path, engine, plan)
    assert f'id="score">{plan.curve[4]:.1%}<' in page
    assert f'id="whole-score">{plan.curve[40]:.1%}<' in page
    assert page.count('<circle class="kept"') == 4 and page.count('<circle class="removed"') == 36
    assert not re.search(r"https?:|\b(src|href)=|url\(|@import", page)
    assert len(engine.cases) == 40


def test_the_scores_stand_beside_a_constant_answer_with_their_pictures(tmp_path):
    random = np.random.default_rng(0)
    engine = engine_of({"x": random.random(80), "y": ["common"] * 72 + ["rare"] * 8})
    plan = select(engine, 8)
    page, metrics = page_of(tmp_path, engine, plan), validate(engine, plan).metrics
    assert 'id="baseline">90.0%<' in page and "no better than that of a constant answer" in page
    assert all(f'id="{name}"' in page for name in ("calibration", "abstention"))
    counts = re.findall(r'transparent\)">(\d+)<', page)
    assert list(map(int, counts)) == metrics["confusion"].to_numpy().ravel().tolist()


def test_a_learned_similarity_is_drawn_and_its_names_stay_text(tmp_path):
    random = np.random.default_rng(0)
    x, level = random.random(90), random.choice([SCRIPT, "plain"], 90)
    days = np.datetime64("2020-01-01") + random.integers(0, 900, 90)
    table = {SCRIPT: x, "level": level, "day": days, "y": 5 * x + (level == SCRIPT)}
    engine = engine_of(table, similarity="additive")
    page = page_of(tmp_path, engine, select(engine, 9, method="random"))
    section = page[page.index('id="learnt"') : page.index('id="suspects"')]
    assert f"{engine.similarity.importances[SCRIPT]:.0%}" in section
    assert section.count("<svg") == 3 and "<script" not in section and "<img" not in section


def test_an_edited_plan_claims_no_score_and_a_read_one_needs_no_curve(tmp_path):
    engine = engine_of(simple())
    plan = select(engine, 4, method="random")
    plan.write(tmp_path / "plan")
    assert "There is no curve" in page_of(tmp_path, engine, Plan.read(tmp_path / "plan"))
    plan.kept.append(plan.removed.pop())
    page = page_of(tmp_path, engine, plan)
    assert "The plan was edited" in page and 'id="score"' not in page


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "columns",
    [
        {"x": range(20), "y": np.linspace(-1e6, 1e7, 20)},
        {"x": range(20), "y": [0.5] * 19 + [1.5]},
        {"x": [1] * 6, "y": list("ababab")},
        {"x": [1, 2, 3], "y": list("aab")},
        {"x": range(30), "list": [[1, "\ud800"]] * 30, "y": list("abcdefghij") * 3},
    ],
)
def test_unusual_bases_give_finite_pictures(tmp_path, columns):
    engine = engine_of(columns)
    page = page_of(tmp_path, engine, select(engine, 0.5, method="random"))
    assert not re.search(r"\b(nan|inf|NaN|Infinity)\b", page) and 'id="curve"' in page


def test_a_large_base_is_sampled_on_the_map_but_whole_in_the_table(tmp_path, monkeypatch):
    monkeypatch.setattr(maps, "MOST_POINTS", 10)
    monkeypatch.setattr(contents, "MOST_COLUMNS", 1)
    ids = [2**60 + row for row in range(40)]
    engine = cbr.Engine(cbr.CaseBase.from_table(simple() | {"z": [0] * 40, "n": ids}, "y", id="n"))
    page = page_of(tmp_path, engine, select(engine, 4, method="random"))
    assert page.count("data-row=") == 10 and page.count('<circle class="kept"') == 4
    assert "A sample of 10" in page and "1 more column" in page
    assert json.loads(re.search('application/json">(.*?)<', page)[1])[0] == list(map(str, ids))


def test_the_map_keeps_the_order_of_a_line():
    index = engine_of(simple(400))._state.index
    places = maps.layout(index.cases, index.measure)
    assert abs(np.corrcoef(places[:, 0], np.arange(400))[0, 1]) > 0.9999


def test_a_failure_leaves_the_old_file(tmp_path, monkeypatch):
    engine, path = engine_of(simple()), tmp_path / "report.html"
    plan = select(engine, 4, method="random")
    path.write_text("old")
    plan.apply(engine)
    with pytest.raises(InputError, match="before the plan is applied"):
        write_report(path, engine, plan)
    monkeypatch.setitem(sys.modules, "jinja2", None)
    with pytest.raises(CBRError, match="extra 'plot'"):
        write_report(path, engine, plan)
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]
