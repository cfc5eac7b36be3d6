import runpy
from pathlib import Path

import pytest

import cbr
from cbr.similarity import read_toml, to_toml


def read(folder, text):
    (folder / "model.toml").write_text(text, encoding="utf-8")
    return read_toml(folder / "model.toml")


def test_the_inferred_model_reads_back(tmp_path):
    table = {'a "b"\n.c': [0, 4], "w": ["a", "b"], "s": [{"a"}, {"a", "b"}], "v": [[1, 0], [3, 4]]}
    cases = cbr.CaseBase.from_table(table)
    engine = cbr.Engine(cases, read(tmp_path, to_toml(cases)))
    assert list(engine.retrieve(cases[0])[1].parts.values()) == pytest.approx([0, 0, 0.5, 0.6])


def test_a_whole_similarity_with_a_first_stage(tmp_path):
    model = read(tmp_path, 'similarity = "k-prototypes"\ngamma = 2\n[first]\nsize = 7')
    assert (model.measure.gamma, model.size) == (2, 7)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ('"lineer"', r"attributes\.x\.measure: .*'linear'"),
        ('{measure = "linear", spam = 1}', r"attributes\.x\.spam: .*'span'"),
        ('{measure = "linear", span = -1}', r"attributes\.x: span must"),
        ('{measure = "linear", weight = "big"}', r"attributes\.x\.weight"),
        (f'{{measure = "linear", weight = {10**400}}}', r"attributes\.x\.weight"),
        ('{mesure = "linear"}', r"attributes\.x\.mesure: .*'measure'"),
        ('{measure = "taxonomy", file = "no.yaml"}', r"attributes\.x\.file: .*no\.yaml"),
        ('{measure = "sides", left = 1, right = "stp"}', r"attributes\.x\.right\.measure"),
        ("{", "not valid TOML"),
    ],
)
def test_errors_name_the_key(tmp_path, entry, message):
    with pytest.raises(cbr.CBRError, match=message):
        read(tmp_path, f"[attributes]\nx = {entry}")


def test_mutated_files_raise_only_our_errors():
    fuzzer = runpy.run_path(str(Path(__file__).parents[2] / "fuzz" / "similarity_files.py"))
    used, refused = fuzzer["run"](range(300))
    assert used > 10 and refused > 10
