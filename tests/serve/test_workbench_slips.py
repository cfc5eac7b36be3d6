"""The workbench under slips of the hand, and slow or lost replies."""

import re

from playwright.sync_api import expect

import cbr
from cbr import maintenance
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
    for text, problem in {
        "abc": "is not a number",
        "1,250": "could be 1250 or 1.25",
        "250.000": "could be 250 or 250000",
    }.items():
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


def test_a_record_is_kept_as_typed_after_a_visit_elsewhere_and_then_found(bench_on):
    bench = bench_on("fixes")
    page = bench.page
    bench.type("Problem", "the printer smokes")
    expect(page.get_by_label("Fix")).to_have_value("Clean the rollers")
    bench.type("Fix", "Buy another")
    bench.type("Minutes", "12k")
    bench.type("Age", "4")
    bench.sees("Changing age from empty to 4")
    bench.open("Cases")
    bench.open("Ask")
    expect(page.get_by_label("Problem")).to_have_value("the printer smokes")
    bench.sees("Clean the rollers", ".verdict")
    bench.type("Steps", "order, wait")
    bench.press_twice("Keep as a case", "Kept as case 36")
    fix = {"fix": "Buy another", "steps": ["order", "wait"], "minutes": 12_000}
    assert bench.stored(36) == {"problem": "the printer smokes", "age": 4, "solution": fix}
    bench.open("Cases")
    bench.type("Search", "minutes: 12,000")
    expect(page.locator("tbody a")).to_have_text(["36"])


def test_half_a_date_is_not_saved_and_a_change_during_a_slow_one_is_refused_aloud(bench_on):
    bench = bench_on("loans")
    page = bench.page
    page.goto(f"{bench.url}#/cases/3")
    opened = page.get_by_label("Opened")
    opened.press("Backspace")
    bench.press("Save changes")
    bench.sees("Opened: This date is not complete", "#toast")
    opened.press_sequentially("02", delay=15)
    bench.pause()
    with bench.delaying("/cases/3$"):
        bench.press("Save changes")
        bench.press("Pin")
        bench.sees("this one was not made", "#toast")
    bench.sees("Case 3 has a new opened")
    assert str(bench.stored(3)["opened"]).startswith("2020-02-04")
    assert maintenance.marked(cbr.load(bench.path), "pinned") == []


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
    bench.sees("it is a precedent for no answer")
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
        bench.wait_until(lambda: held)
        held.pop().abort()
    bench.sees("does not answer")
    page.keyboard.press("u")
    bench.press("Try again")
    bench.sees(f"Case {second} is removed")
    bench.pause()
    bench.press_twice("Undo", f"Before it: Case {first} is confirmed")
    engine = cbr.load(bench.path)
    assert (len(engine.archive), maintenance.marked(engine, "confirmed")) == (0, [first])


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
    expect(page.locator(".answer").first).not_to_contain_text("Likely between")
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
    with bench.delaying("/search") as held:
        bench.type("Search", "mill")
        bench.wait_until(lambda: held)
        overtaken = held.pop()
        bench.type("Search", "high 231,900")
    expect(page.locator("tbody a")).to_have_text(["2"])
    overtaken.fallback()
    bench.enter("Show", "All")
    with page.expect_download() as download:
        bench.press("Download these")
    header, row = download.value.path().read_text(encoding="utf-8").splitlines()
    assert (header.split(",")[-1], row.split(",")[-1]) == ("status", "active")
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


def test_a_refusal_names_no_option_and_quotes_no_validator(bench_on):
    bench = bench_on("lifts")
    page = bench.page
    for address, said in {
        "curate?size=2.5": "No size chosen yet",
        "cases?show=some&offset=-1": "40 cases",
    }.items():
        page.goto(f"{bench.url}#/{address}")
        bench.sees(said, "main")
    bench.open("Ask")
    bench.type("Price", "240k")
    page.get_by_text("Add a filter").click()
    bench.type("From", "500k").press("Enter")
    bench.sees("Price from 500,000", ".chips")
    bench.sees("No case passes the filters")
    with cbr.connect(bench.path) as engine:
        maintenance.mark(engine, range(20), "banned")
    bench.open("Curate")
    bench.type("Cases to keep", "200%").press("Enter")
    bench.sees("Give a whole number from 1 to 40", ".sizing")
    bench.type("Cases to keep", "5").press("Enter")
    bench.sees("banning those cases would empty the class", "section:last-of-type")
