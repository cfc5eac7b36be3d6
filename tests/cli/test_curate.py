import re

import cbr

CURATE = "curate wood.csv --outcome grade --id tag"


def tags(path):
    return set(cbr.read_cases(path, id="tag").ids)


def test_kept_rows_are_as_they_were(run, folder):
    shown = run(f"{CURATE} --max-cases 20% --keep p5,p6 --drop p7 --ignore cut -o kept.csv").out
    header, *kept = (folder / "kept.csv").read_text().splitlines()
    first, *rows = (folder / "wood.csv").read_text().splitlines()
    assert header == first and kept == [row for row in rows if row in kept]
    assert 2 < len(kept) <= 12 and f"{len(kept)} of 60" in shown
    assert tags("kept.csv") & {"p5", "p6", "p7"} == {"p5", "p6"}


def test_rows_are_ids_without_an_id_column(run):
    run("curate wood.csv --outcome grade --ignore tag --tolerance 10% --keep 0,59 -o kept.json")
    assert {"p0", "p59"} <= tags("kept.json") and len(tags("kept.json")) < 60


def test_an_edited_plan_is_followed_until_the_base_changes(run, refused, folder):
    run(f"{CURATE} --max-cases 8 --drop p7 --plan plan.txt -o first.csv")
    plan = folder / "plan.txt"
    edited, count = re.subn(r'(?m)^remove(?=\s+"?p7\b)', "keep", plan.read_text())
    assert count == 1
    plan.write_text(edited)
    run(f"{CURATE} --apply plan.txt -o second.csv")
    assert tags("second.csv") == tags("first.csv") | {"p7"}
    refused(f"{CURATE} --apply plan.txt --keep p1 -o x.csv", "Edit the plan", status=2)
    with (folder / "wood.csv").open("a") as data:
        data.write("new,3,oak,2024-01-01,good\n")
    refused(f"{CURATE} --apply plan.txt -o x.csv", "has changed")


def test_report(run, folder):
    run(f"{CURATE} --max-cases 6 --reuse kernel --report report.html")
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert "<html" in page and "p59" in page


def test_one_failed_output_takes_the_others_with_it(refused, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("cbr.readers.CaseFile.copy_rows", full)
    refused(f"{CURATE} --plan plan.txt -o kept.csv", "kept.csv: No space left")


def test_rows_chosen_for_a_learnt_similarity_come_with_a_warning(run, folder):
    line = "curate wood.csv --outcome grade --id tag --reuse kernel -o kept.csv"
    assert "learnt similarity" in run(f"{line} --similarity weights").err
    assert "learnt similarity" not in run(f"{line} --similarity gower").err


def test_a_plan_keeps_its_similarity_and_outlasts_a_correction(run, refused, folder):
    run(f"{CURATE} --max-cases 8 --similarity euclidean --ignore wood --reuse vote --plan plan.txt")
    data = folder / "wood.csv"
    data.write_text(data.read_text().replace(",poor", ",good", 1))
    shown = run(f"{CURATE} --ignore wood --apply plan.txt -o kept.cbr").out
    assert "euclidean" in shown and "vote" in shown and len(cbr.load("kept.cbr").cases) == 8
    shown = run(f"{CURATE} --ignore wood --start plan.txt -o again.csv").out
    assert "a constant answer" in shown
    assert len(tags("again.csv") & set(cbr.load("kept.cbr").cases.ids)) >= 7
    run(f"{CURATE} --similarity gower:missing=0 --reuse kernel --plan plan.txt")
    refused(f"{CURATE} --apply plan.txt -o x.csv", "Give the same --similarity")


def test_the_loop_on_a_model(run, refused, folder):
    data = folder / "wood.csv"
    data.write_text(
        data.read_text() + "slip,8.9,oak,2024-01-09,poor\nodd,1.1,elm,2024-01-09,good\n"
    )
    worst = run("audit wood.csv --outcome grade --id tag --format json").json[:2]
    assert {(row["id"], row["likelier"]) for row in worst} == {("slip", "good"), ("odd", "poor")}
    run("fit wood.csv --outcome grade --id tag --reuse kernel --max-cases 10 -o wood.cbr")
    assert "slip" in run("audit wood.cbr").out
    refused("revise wood.cbr slip goood", "Did you mean 'good'")
    refused("revise wood.cbr slop good", "'slop'")
    assert "was 'poor', and is now 'good'" in run("revise wood.cbr slip good").out
    run("mark wood.cbr confirmed odd")
    assert run("mark wood.cbr pinned slip p3").out == "Pinned: p3, slip\n"
    assert not {"slip", "odd"} & {row["id"] for row in run("audit wood.cbr --format csv").rows}
    assert len(run("audit wood.cbr --all --format csv").rows) == 62
    run("curate wood.cbr -o next.cbr")
    kept = cbr.load("next.cbr").cases.ids
    assert len(kept) == 10 and {"slip", "p3"} <= set(kept)
    refused("curate wood.cbr --similarity gower -o x.cbr", "its own settings", status=2)
    refused("audit wood.csv", "--outcome", status=2)
