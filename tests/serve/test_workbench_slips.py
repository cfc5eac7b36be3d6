"""The workbench under slips of the hand, and slow or lost replies."""

import re
import threading

import pytest
from playwright.sync_api import expect

import cbr
from cbr import maintenance
from cbr.progress import track
from cbr.serve import limits, work
from tests.serve.samples import SLIP


def cases_of(bench):
    return cbr.load(bench.path).cases


def test_what_is_typed_is_what_is_kept(bench_on):
    bench = bench_on("lifts")
    page = bench.page
    bench.enter("Lift", "yes (1)")
    bench.type("Price", "12,5")
    bench.sees("Read as 12.5. Outside the known range, 229,900 to 268,900.")
    bench.enter("The true action", "Something else…")
    bench.type("The true action", "Cancel")
    bench.sees("Read as “cancel”")
    for text, problem in {"abc": "is not a number", "1,250": "could be 1250 or 1.25"}.items():
        bench.type("Price", text).press("Tab")
        bench.sees(problem, ".asking")
        page.get_by_label("The true action").press("Enter")
        bench.sees(problem, ".keeper")
    assert len(cases_of(bench)) == 40

    with bench.delaying("/solve$"):
        price = bench.type("Price", "260k")
        price.hover()
        page.mouse.wheel(0, 100)
        bench.lose_reply("POST", "/cases$")
        bench.press("Keep as a case")
        bench.sees("does not answer", ".keeper")
    page.locator(".keeper").get_by_role("button", name="Try again").click()
    bench.sees("Kept as case 40")
    bench.sees("which decides this answer", ".answer")
    assert bench.stored(40) == {"price": 260_000, "lift": 1, "street": None, "action": "cancel"}
    bench.press("Ask")
    bench.press("Keep as a case")
    bench.sees("already kept, as case 40")

    bench.enter("Street", "Something else…")
    bench.type("Street", "Elm Row")
    bench.sees("No case has this value")
    bench.sees("%", ".answer")
    bench.enter("The true action", "Something else…")
    bench.type("The true action", "renwe").press("Enter")
    bench.sees("not one of the known outcomes", ".keeper .notice")
    assert len(cases_of(bench)) == 41
    page.get_by_label("Add it as a new outcome").check()
    bench.press_twice("Keep as a case", "Kept as case 41")
    assert (len(cases_of(bench)), bench.stored(41)["action"]) == (42, "renwe")
    bench.press("Undo")
    bench.sees("Undone: Kept as case 41")
    assert len(cases_of(bench)) == 41


def test_an_edit_outlasts_other_actions_and_each_undo_is_exact(bench_on):
    bench = bench_on("lifts")
    page = bench.page
    with cbr.connect(bench.path) as engine:
        maintenance.select(engine, 4, keep=[0], method="random").apply(engine)
        aside = engine.archive.ids[0]
    page.goto(f"{bench.url}#/cases/0")
    bench.type("Price", "230.5k")
    bench.press_twice("Ban", "Case 0 is banned")
    bench.press("Undo")
    bench.sees("Undone: Case 0 is banned")
    assert maintenance.marked(cbr.load(bench.path), "pinned") == [0]
    bench.open("Cases")
    bench.sees("Not saved yet: case 0")
    page.go_back()
    expect(page.get_by_label("Price")).to_have_value("230.5k")
    bench.lose_reply("PATCH", "/cases/0$")
    bench.press("Save changes")
    bench.press("Try again")
    bench.sees("Case 0 has a new price")
    assert bench.stored(0)["price"] == 230_500

    page.goto(f"{bench.url}#/cases/{aside}")
    for action, said in {"Bring back": "is in use again", "Remove": "is removed"}.items():
        bench.press(action)
        bench.sees(f"Case {aside} {said}")
        bench.press("Undo")
        bench.sees(f"Undone: Case {aside} {said}")
        bench.sees("Set aside", "h1")


def test_review_offers_no_undo_of_another_case_after_a_slow_or_failed_request(bench_on):
    bench = bench_on("loans")
    page = bench.page
    with cbr.connect(bench.path) as engine:
        engine.update(21, {"income": 30, "debt": 8.5, "owner": False})
    bench.open("Review")
    bench.press("It is right")
    bench.sees("is confirmed", ".said")
    (first,) = maintenance.marked(cbr.load(bench.path), "confirmed")
    second = 21 if first == SLIP else SLIP
    with bench.delaying(rf"/cases/{second}$") as held:
        page.keyboard.press("r")
        bench.sees("Saving…")
        page.keyboard.press("u")
        while not held:
            page.wait_for_timeout(20)
        held.pop().abort()
    bench.sees("does not answer")
    page.keyboard.press("u")
    bench.press("Try again")
    bench.sees(f"Case {second} is removed")
    bench.pause()
    bench.press_twice("Undo", f"Before it: Case {first} is confirmed")
    engine = cbr.load(bench.path)
    assert (len(engine.archive), maintenance.marked(engine, "confirmed")) == (0, [first])


def test_a_plan_is_read_in_peace_scored_and_undone_once(bench_on):
    bench = bench_on("loans")
    page = bench.page
    with cbr.connect(bench.path) as engine:
        maintenance.select(engine, 60, method="random").apply(engine)
    bench.open("Curate")
    bench.type("Cases to keep", "1").press("Enter")
    bench.sees("A size of 1 is too small")
    bench.type("Cases to keep", "20%").press("Enter")
    bench.sees("Kept (24)")
    bench.sees("for always giving the usual answer", ".consequences")
    bench.press("Next")
    bench.sees("11–20 of 24")
    before = page.locator("tbody a").all_inner_texts()
    bench.press(f"Pin case {before[3]}")
    expect(page.locator("tbody [aria-pressed=true]")).to_have_count(1)
    assert page.locator("tbody a").all_inner_texts() == before
    bench.lose_reply("POST", "/apply$")
    bench.press("Apply this plan")
    bench.press("Try again")
    bench.sees("The plan is applied")
    bench.press_twice("Undo the last plan", "answers from 60 cases.")
    assert len(cases_of(bench)) == 60
    bench.open("Model")
    bench.sees("by a plan. Accuracy on cases that it had not seen", ".history")
    bench.sees("Precedents for each answer: ", ".history")


@pytest.fixture
def gate(monkeypatch):
    """Refits wait for this event."""
    opened, refit = threading.Event(), work.refit

    def waiting(engine, similarity):
        for _ in track(range(100_000), "Held up"):
            if opened.wait(0.02):
                break
        return refit(engine, similarity)

    monkeypatch.setitem(work.KINDS, "refit", waiting)
    yield opened
    opened.set()


def test_jobs_can_be_cancelled_found_again_and_undone(bench_on, gate, monkeypatch):
    bench = bench_on("lifts")
    page = bench.page
    with monkeypatch.context() as full:
        full.setattr(limits, "JOBS", 0)
        bench.open("Review")
        bench.sees("Waiting for other work")
        bench.press("Cancel")
        bench.sees("Cancelled")
    bench.open("Model")
    bench.enter("How cases are compared", "Learn a weight for each attribute")
    bench.press("Learn again")
    bench.sees("Held up")
    page.reload()
    bench.sees("Held up")
    bench.type("Precedents for each answer", "2,5").press("Enter")
    bench.sees("Give a whole number from 1 to 1,000", "#toast")
    gate.set()
    bench.sees("to “Learn a weight for each attribute”", "main")
    expect(page.get_by_label("Precedents for each answer")).to_have_value("2,5")
    bench.press("Undo the learning")
    bench.sees("compares cases as it did before")
    assert "gower" in repr(cbr.load(bench.path))


def test_consulting_and_the_record_of_a_number(bench_on):
    bench = bench_on("flats")
    page = bench.page
    bench.enter("District", "edge")
    bench.press("Area")
    page.keyboard.type("60", delay=15)
    bench.sees("Changing area from empty to 60")
    bench.sees("Share of the answer", ".adjusted")
    bench.type("At least", "1k").press("Enter")
    bench.sees("Area from 60 to", ".changes")
    page.get_by_role("button", name="Try it").first.click()
    expect(page.locator(".verdict")).to_have_text(re.compile(r"^1\d{3}$"))
    bench.type("The true rent", "1234,56").press("Enter")
    expect(page.locator(".verdict")).to_have_text("1235")
    expect(page.get_by_label("The true rent")).to_have_value("1234.56")
    bench.open("Model")
    bench.sees("Mean error", "[aria-label='The track record']")
    bench.enter("Score by", "District")
    bench.sees(re.compile(r"centre50[\d.]+edge51"), "[aria-label='Scores by value']")


def test_cases_are_found_as_they_are_shown(bench_on):
    bench = bench_on("lifts")
    page = bench.page
    bench.open("Cases")
    for words, found in {"229,900": "1 case", "king's": "14 cases"}.items():
        bench.type("Search", words)
        expect(page.locator(".below [role=status]")).to_have_text(found)
    bench.enter("Search", "")
    for column, entries, found in [
        ("Price", {"From": "240k"}, "29 cases"),
        ("Price", {"To": "250k"}, "10 cases"),
        ("Street", {"Value": "Mill Lane"}, "3 cases"),
        ("Street", {"Value": "High Street"}, "7 cases"),
    ]:
        page.get_by_text("Add a filter").click()
        bench.enter("Column", column)
        for label, value in entries.items():
            bench.enter(label, value)
        bench.press("Filter")
        expect(page.locator(".below [role=status]")).to_have_text(found)
    page.get_by_role("link", name="Map").click()
    bench.type("Highlight", "mill")
    bench.enter("Outcome", "cancel")
    expect(page.locator(".map a:not(.faded)")).to_have_count(7)
    width = page.locator(".map").bounding_box()["width"]
    bench.press("Zoom in")
    assert page.locator(".map").bounding_box()["width"] > 1.9 * width
