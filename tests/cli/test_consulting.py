import io

import pytest


@pytest.fixture
def typing(monkeypatch):
    return lambda *lines: monkeypatch.setattr("sys.stdin", io.StringIO("\n".join([*lines, ""])))


def test_a_dialogue_stops_when_the_answer_is_settled(run, model, typing):
    typing("8.9", "oak", "2024-01-05")
    out = run(f"ask {model}").out
    assert out.splitlines()[1].startswith("length (") and "\ncut (" not in out
    assert "No other question" in out and "The answer: grade = good" in out


def test_a_bad_reply_is_asked_again_and_an_empty_one_skips(run, model, typing):
    typing("long", "4.5", "oka", "oak")
    out = run(f"ask {model}").out
    assert out.count("\nlength (") == out.count("\nwood (") == 2 and "Did you mean 'oak'" in out
    typing("", "")
    assert run(f"ask {model} wood=oak").out.count("\nlength (") == 1


def test_a_dialogue_ends_with_its_input_or_at_its_limit(run, refused, model, typing):
    typing()
    assert "More questions might" in run(f"ask {model} wood=oak").out
    typing("4.5", "oak")
    assert "\nwood (" not in run(f"ask {model} --max-questions 1").out
    typing()
    refused(f"ask {model}", "No value was given")
    refused(f"ask {model} lenght=3", "Did you mean 'length'")


def test_counterfactuals_of_a_class(run, refused, model):
    line = f"counterfactuals {model} length=2 wood=elm"
    (found,) = run(f"{line} --fixed Wood --format json").json
    assert found["outcome"] == "good" and found["changes"]["length"] > 5 and found["case"][0] == "p"
    assert "not 2" in run(f"{line} --to good").out
    assert "is fixed" in run(f"{line} --fixed length,wood").out
    none = run(f"{line} --to poor --format json")
    assert none.json == [] and "already" in none.err
    refused(f"{line} --to god", "Did you mean 'good'")
    refused(f"{line} --fixed colour", "Unknown attribute 'colour'")


def test_a_number_takes_a_range_and_ends_with_an_interval(run, refused, typing):
    run("fit wood.csv --outcome length --id tag -o length.cbr")
    line = "counterfactuals length.cbr grade=poor wood=elm"
    assert float(run(f"{line} --to 6.. --format csv").rows[0]["outcome"]) >= 6
    refused(line, "give --to a range", status=2)
    refused(f"{line} --to a..b", "must be numbers", status=2)
    typing()
    assert "The 90% interval is" in run("ask length.cbr grade=poor").out


def test_evaluate_gives_the_metrics_by_a_column(run, refused):
    line = "evaluate wood.csv --outcome grade --id tag --similarity gower --folds 2"
    rows = run(f"{line} --by Wood --format json").json
    assert {row["wood"]: row["cases"] for row in rows} == {"ash": 20, "elm": 20, "oak": 20}
    assert rows[0]["accuracy"] > rows[0]["baseline_accuracy"]
    assert "wood  cases  accuracy  constant" in run(f"{line} --by wood").out
    refused(f"{line} --by colour", "Unknown column 'colour'")
