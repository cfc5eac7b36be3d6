"""Plans and long work in the workbench, under slips of the hand, and slow or lost replies."""

import threading

import pytest
from playwright.sync_api import expect

import cbr
from cbr import maintenance
from cbr.progress import track
from cbr.serve import limits, work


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
    assert len(cbr.load(bench.path).cases) == 60
    bench.open("Model")
    bench.sees("by a plan. Accuracy on cases that it had not seen", ".history")
    bench.sees("Precedents for each answer: ", ".history")


def test_a_mark_moves_no_other_case_of_a_plan_and_nor_does_a_visit_elsewhere(bench_on):
    bench = bench_on("loans")
    page = bench.page
    listed = page.locator("tbody a")
    bench.open("Curate")
    bench.type("Cases to keep", "24").press("Enter")
    bench.press("Next")
    bench.sees("11–20 of 24")
    before = listed.all_inner_texts()

    with bench.delaying("/jobs$"):
        bench.press_twice(f"Ban case {before[3]}", f"Case {before[3]} is banned")
        expect(page.locator("tbody [aria-pressed=true]")).to_have_count(1)
        expect(listed).to_have_text(before)
        expect(page.get_by_role("button", name="Apply this plan")).to_have_count(0)
    bench.sees("New", "tbody tr:nth-child(4)")
    after = listed.all_inner_texts()
    assert [place for place in range(10) if before[place] != after[place]] == [3]
    bench.sees(f"Case {before[3]} left. Case {after[3]} came in.", ".consequences")
    bench.sees("1 banned case would be removed")
    bench.press("Undo")
    expect(listed).to_have_text(before)

    listed.first.click()
    bench.type("Income", "55").press("Enter")
    bench.sees("has a new income")
    page.go_back()
    bench.sees("It keeps the same cases as the plan before")
    expect(listed).to_have_text(before)

    with cbr.connect(bench.path) as engine:
        engine.retain({"income": 71}, "good")
    bench.press("Apply this plan")
    bench.sees("so it was not applied", "#toast")
    bench.sees("of 121", ".figures")
    expect(listed).to_have_text(before)
    bench.pause()
    bench.press("Apply this plan")
    bench.sees("24 cases in use")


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
        bench.press_twice("Cancel", "Cancelled")
        expect(page.locator(".job")).to_have_count(0)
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


def test_a_cancel_outlasts_its_page_and_a_retry_learns_once(bench_on, gate):
    bench = bench_on("tickets")
    jobs = bench.server.config.app.state.service.jobs
    bench.open("Model")
    bench.press("Learn again")
    bench.sees("Held up")
    # In one turn of the page, so that no poll comes between them.
    bench.page.locator(".settings .job button").evaluate(
        "cancel => { cancel.click(); location.hash = '#/cases'; }"
    )
    bench.wait_until(lambda: jobs.recent("refit")[0]["state"] == "cancelled")

    gate.set()
    bench.open("Model")
    bench.sees("Balanced accuracy")
    bench.enter("How cases are compared", "Learn which words matter")
    bench.lose_reply("POST", "/jobs$")
    bench.press("Learn again")
    bench.sees("does not answer")
    bench.wait_until(lambda: jobs.recent("refit")[0]["state"] == "done")
    bench.pause()
    bench.press("Try again")
    bench.sees("The model has learned again")
    bench.lose_reply("POST", "/undo$")
    bench.press("Undo the learning")
    bench.press("Try again")
    bench.sees("Learning undone How cases are compared: from “Learn which words", ".history")
    assert "gower" in repr(cbr.load(bench.path))
