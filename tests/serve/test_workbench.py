"""Each page's work in Chromium, with the result found again after a restart of the server."""

import csv
import re
import sqlite3
import threading
from contextlib import closing
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

import cbr
from cbr.progress import track
from cbr.serve import work
from tests.serve.browser import FLAGS, PATIENCE, PROGRAM, Bench
from tests.serve.samples import MARKUP, SLIP, TOKEN

# The first field and its change, the answer then, and a correction of it.
ASKED = {
    "loans": ("Income", "72", "25", "bad", "risk", "good"),
    "flats": ("Area", "60", "110", re.compile(r"^1[01]\d\d$"), "rent", "1234"),
    "tickets": (
        "Message",
        "my invoice was charged twice",
        "parcel was damaged",
        MARKUP,
        "team",
        "login",
    ),
}


@pytest.mark.parametrize("sample", ASKED)
def test_ask_change_a_value_correct_and_retain(bench_on, sample):
    bench, (label, first, second, answer, outcome, truth) = bench_on(sample), ASKED[sample]
    page, size = bench.page, len(cbr.load(bench.path).cases)
    assert TOKEN not in page.url
    bench.enter(label, first)
    bench.sees("Likely between" if sample == "flats" else "%", ".answer")
    expect(page.locator(".comparison a")).to_have_count(5)
    bench.press("Ask")
    bench.enter(label, second)
    bench.sees(re.compile(f"Changing {label.lower()} from {first} to {second} moved"))
    expect(page.locator(".verdict")).to_have_text(answer)
    expect(page.locator(".comparison :is(mark, .sign)").first).to_be_visible()
    bench.enter(f"The true {outcome}", truth)
    bench.press("Keep as a case")
    bench.sees("Kept as case")
    bench.restart()
    expect(page.get_by_label(label, exact=True)).to_have_value(second)
    bench.sees(f"{size + 1} cases in use")
    new = cbr.load(bench.path).cases.ids[-1]
    assert [
        str(bench.stored(new)[name]).removesuffix(".0") for name in (label.lower(), outcome)
    ] == [second, truth]
    page.locator(".comparison").get_by_role("link", name=f"Case {new}", exact=True).click()
    bench.sees("Added", ".history")


# A search, the one case that it finds, and an edit.
FOUND = {
    "loans": ("101", 101, "Debt", "3.25"),
    "flats": ("flat/42", "flat/42 é", "Area", "41.5"),
    "tickets": ("courier monday", 60, "Message", MARKUP),
}


@pytest.mark.parametrize("sample", FOUND)
def test_find_edit_and_map_a_case(bench_on, sample):
    bench, (search, id, label, value) = bench_on(sample), FOUND[sample]
    page, before = bench.page, bench.stored(id)
    bench.open("Cases")
    bench.enter("Search", search)
    expect(page.locator("tbody tr")).to_have_count(1)
    page.reload()
    expect(page.locator("tbody tr")).to_have_count(1)
    page.get_by_role("link", name=str(id), exact=True).click()
    bench.enter(label, value)
    bench.press("Save changes")
    bench.sees("Edited", ".history")
    bench.restart()
    expect(page.get_by_label(label, exact=True)).to_have_value(value)
    assert bench.stored(id) == before | {label.lower(): type(before[label.lower()])(value)}
    expect(page.locator(".comparison a")).to_have_count(5)
    bench.sees("of the cases help less")
    bench.open("Cases")
    page.get_by_role("link", name="Map").click()
    expect(page.locator(".map circle")).to_have_count(len(cbr.load(bench.path).cases))
    page.locator(".map circle").last.click()
    bench.sees("Neighbours")


def test_sort_filter_and_a_clash_of_edits(bench_on):
    bench = bench_on("loans")
    page, table = bench.page, cbr.load(bench.path).cases.to_pandas()
    bench.open("Cases")
    bench.sees(MARKUP, "tbody")
    page.get_by_text("Add a filter").click()
    bench.enter("Column", "Town")
    bench.enter("Test", "is not")
    bench.enter("Value", "Ely")
    bench.press("Filter")
    bench.sees(f"{(table.town != 'Ely').sum()} cases", "main")
    for order in ("ascending", "descending"):
        bench.press("Debt")
        expect(page.locator(f"[aria-sort={order}]")).to_have_text("Debt")
    page.reload()
    first = int(table[table.town != "Ely"].debt.idxmax())
    expect(page.locator("tbody a").first).to_have_text(str(first))
    page.locator("tbody a").first.click()
    bench.enter("Town", "Something else…")
    bench.enter("Town", "Diss")
    with cbr.connect(bench.path) as engine:
        engine.update(first, {"income": 1})
    bench.press("Save changes")
    bench.sees("Someone else has changed this case")
    assert bench.stored(first)["town"] != "Diss"
    expect(page.get_by_label("Income")).to_have_value("1")
    expect(page.get_by_label("Town")).to_have_value("Diss")
    page.get_by_label("Town").press("Enter")
    bench.sees("has a new town")
    assert (bench.stored(first)["town"], bench.stored(first)["income"]) == ("Diss", 1)


@pytest.mark.parametrize("sample", ASKED)
def test_review_by_keyboard_with_undo(bench_on, sample):
    bench, outcome = bench_on(sample), ASKED[sample][4]
    id = cbr.load(bench.path).cases.ids[SLIP]
    page, wrong = bench.page, bench.stored(id)[outcome]
    bench.open("Review")
    suspect = page.get_by_role("heading", name=f"Case {id}", exact=True)

    def key(letter, until):
        expect(page.locator("div[aria-busy=true]")).to_have_count(0)
        expect(page.get_by_text("Saving…")).to_have_count(0)
        page.keyboard.press(letter)
        expect(suspect).to_have_count(until)

    expect(suspect).to_be_visible()
    key("c", 0)
    assert bench.stored(id)[outcome] != wrong
    key("u", 1)
    key("r", 0)
    assert id in cbr.load(bench.path).archive
    key("u", 1)
    key("y", 0)
    bench.restart()
    bench.sees("to review", "main")
    assert f"Case {id}\n" not in page.locator("main").inner_text()
    assert bench.stored(id)[outcome] == wrong


@pytest.mark.parametrize("sample", ASKED)
def test_curate_pin_ban_apply_download_and_undo(bench_on, sample):
    bench = bench_on(sample)
    page, everything = bench.page, cbr.load(bench.path).cases.ids
    bench.open("Curate")
    page.locator(".point").first.click()
    bench.sees("Would be kept")
    bench.enter("Cases to keep", "9")
    bench.press("See what would change")
    bench.sees("Kept (9)")
    banned = page.locator("tbody a").first.inner_text()
    bench.press(f"Ban case {banned}")
    expect(page.get_by_role("link", name=banned, exact=True)).to_have_count(0)
    page.get_by_role("button", name="Set aside").click()
    bench.sees("Why", "thead")
    pinned = page.locator("tbody a").last.inner_text()
    pinned = pinned if pinned != banned else page.locator("tbody a").first.inner_text()
    bench.press(f"Pin case {pinned}")
    expect(page.get_by_role("link", name=pinned, exact=True)).to_have_count(0)
    bench.press("Apply this plan")
    bench.sees("9 cases in use")
    bench.restart()
    with page.expect_download() as download:
        bench.press("Download the cases in use")
    with open(download.value.path(), encoding="utf-8-sig") as file:
        kept = [row[0] for row in csv.reader(file)][1:]
    assert kept == list(map(str, cbr.load(bench.path).cases.ids))
    assert (pinned in kept, banned in kept) == (True, False)
    bench.press("Undo the last plan")
    bench.sees(f"{len(everything)} cases in use")
    assert cbr.load(bench.path).cases.ids == everything


@pytest.mark.parametrize("sample", ASKED)
def test_the_model_page_shows_metrics_and_stores_settings(bench_on, sample):
    bench = bench_on(sample)
    page = bench.page
    bench.open("Model")
    bench.sees("Mean absolute error" if sample == "flats" else "Balanced accuracy", ".scores")
    bench.sees("A constant answer", ".scores")
    bench.enter("Precedents for each answer", "3")
    bench.enter("Hold back below this confidence (%)", "55")
    bench.press("Save settings")
    bench.sees("The model has changed since")
    if sample == "loans":
        bench.enter("How cases are compared", "Learn a curve for each attribute")
        bench.press("Learn again")
        bench.sees("The model has learned again")
    bench.restart()
    expect(page.get_by_label("Hold back below this confidence (%)")).to_have_value("55")
    assert cbr.load(bench.path).k == 3
    if sample != "tickets":
        expect(page.locator(".curves .series").first).to_be_attached()
        bench.sees(ASKED[sample][0], "main .bars")


def test_signing_in_cancelling_and_a_server_that_is_gone(bench_on, monkeypatch):
    def endless(engine):
        for _ in track(range(10_000), "Waiting"):
            threading.Event().wait(0.02)

    monkeypatch.setitem(work.KINDS, "audit", endless)
    bench = bench_on("loans")
    bench.press("Sign out")
    bench.enter("Token", "wrong")
    bench.press("Sign in")
    bench.sees("was not accepted")
    bench.enter("Token", TOKEN)
    bench.press("Sign in")
    bench.open("Review")
    bench.sees("Waiting", ".job")
    bench.press("Cancel")
    bench.sees("Cancelled")
    bench.open("Ask")
    bench.stop()
    bench.enter("Income", "70")
    bench.sees("The server does not answer")
    bench.start()
    bench.press("Try again")
    bench.sees("good", ".verdict")


def test_no_address_holds_the_token_or_a_value_and_a_reload_keeps_them(browser, path, tmp_path):
    profile = browser.browser_type.launch_persistent_context(
        tmp_path / "profile", executable_path=PROGRAM, args=FLAGS.split()
    )
    page = profile.new_page()
    page.set_default_timeout(PATIENCE)
    requested = []
    page.on("request", lambda sent: requested.append(sent.url))
    bench = Bench(page, path)
    town = bench.stored(1)["town"]
    try:
        bench.enter("Debt", "7.31337")
        bench.sees("%", ".answer")
        bench.press("Keep as a case")
        bench.sees("Kept as case")
        page.reload()
        expect(page.get_by_label("Debt", exact=True)).to_have_value("7.31337")
        bench.open("Cases")
        page.get_by_text("Add a filter").click()
        bench.enter("Column", "Town")
        bench.enter("Value", town)
        bench.press("Filter")
        bench.enter("Search", "onerror")
        expect(page.locator("tbody tr")).to_have_count(1)
        with page.expect_download() as download:
            bench.press("Download these")
        assert len(download.value.path().read_text(encoding="utf-8").splitlines()) == 2
        page.locator("tbody a").click()
        bench.press("Ask with these values")
        bench.sees("Precedents", "main")
        expect(page.get_by_label("Debt", exact=True)).to_have_value(str(bench.stored(1)["debt"]))
        page.go_back()
        page.go_back()
        expect(page.get_by_label("Search", exact=True)).to_have_value("onerror")
        bench.press("Sign out")
        page.goto(f"{bench.url}#token=once")
        bench.sees("A link signs in only once")
    finally:
        profile.close()
        bench.stop()
    with closing(sqlite3.connect(tmp_path / "profile/Default/History")) as history:
        visited = str(history.execute("SELECT url, title FROM urls").fetchall())
    with closing(sqlite3.connect(tmp_path / "profile/Default/Web Data")) as forms:
        suggested = forms.execute("SELECT value FROM autofill").fetchall()
    assert "#/cases/1" in visited
    kept = f"{visited} {suggested} {requested}"
    assert [secret for secret in (TOKEN, "7.31337", town, "onerror") if secret in kept] == []


UNNAMED = """[...document.querySelectorAll("main :is(input, select, textarea, button, a)")]
    .filter((each) => !(each.labels?.length || each.ariaLabel || each.textContent.trim()))
    .map((each) => each.outerHTML)"""


def test_read_only_pages_fit_a_phone_and_name_every_control(bench_on):
    bench = bench_on("loans", read_only=True)
    page, query = bench.page, quote('{"income": 70}')
    page.set_viewport_size({"width": 360, "height": 700})
    for address, last in {
        f"ask?query={query}": "Precedents",
        "cases": "120 cases",
        "cases/1": "of the cases help less",
        "review": "Recorded as",
        "model": "Balanced accuracy",
        "curate?size=6": "Kept (6)",
    }.items():
        page.goto(f"{bench.url}#/{address}")
        bench.sees(last, "main")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, address
        assert page.evaluate(UNNAMED) == []
        changing = re.compile("Keep as|Save|Correct|Remove|Apply|Pin|Learn again")
        expect(page.locator("button:enabled", has_text=changing)).to_have_count(0)
    expect(page.locator(".point").first).to_be_visible()
