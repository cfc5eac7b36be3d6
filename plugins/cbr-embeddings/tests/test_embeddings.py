"""With all-MiniLM-L6-v2, which the first run downloads."""

import base64
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from cbr_embeddings import SentenceEmbeddings
from cbr_embeddings.files import Files
from cbr_embeddings.network import Network

import cbr
from cbr.similarity import Gower

NOTES = ["The printer eats paper", "I forgot my password", "The screen stays dark"]
TEAMS = ["printing", "accounts", "hardware"]


def engine_with(measure):
    cases = cbr.CaseBase.from_table({"note": NOTES, "team": TEAMS}, "team", kinds={"note": "text"})
    return cbr.Engine(cases, Gower(measures={"note": measure}), k=1)


@pytest.fixture
def embedded(monkeypatch):
    texts, embed = [], Network.embed
    monkeypatch.setattr(Network, "embed", lambda self, x, *y: texts.extend(x) or embed(self, x, *y))
    return texts


@pytest.fixture(scope="module")
def folder():
    return Files.find(SentenceEmbeddings().model, None, None, download=True).folder


def test_contract():
    cbr.testing.check_local("embeddings", [*NOTES, "?", "\ud800", "word " * 3000])


def test_texts_match_by_meaning():
    found = engine_with("embeddings").predict({"note": ["cannot log in", "monitor is black"]})
    assert found.tolist() == ["accounts", "hardware"]


def test_a_vector_does_not_depend_on_its_batch():
    measure, texts = SentenceEmbeddings(), [*NOTES, "The router stays off", "a much longer " * 9]
    together = measure.embed(texts)
    assert together.shape == (5, 384)
    np.testing.assert_allclose([measure.embed([text])[0] for text in texts], together, atol=1e-6)
    assert not np.allclose(SentenceEmbeddings(pooling="cls").embed(texts), together, atol=0.01)


def test_each_text_is_embedded_once(tmp_path, embedded):
    engine = engine_with("embeddings")
    engine.refit()
    cbr.save(engine, tmp_path / "m.cbr")
    with cbr.connect(tmp_path / "m.cbr") as live:
        live.solve({"note": "no wifi"})
        live.retain({"note": "no wifi"}, "network")
        live.remove(0)
    again = cbr.load(tmp_path / "m.cbr")
    again.restore(0)
    assert again.solve({"note": "paper jam"}).outcome == "printing"
    assert embedded == [*NOTES, "no wifi", "paper jam"]


def test_purge_erases_the_vector(tmp_path):
    path, (kept, secret, _) = tmp_path / "m.cbr", SentenceEmbeddings().embed(NOTES)
    cbr.save(engine_with("embeddings"), path)

    def held(vector):
        return base64.b64encode(vector.tobytes())[:40] in path.read_bytes()

    assert held(secret)
    with cbr.connect(path) as live:
        live.purge(1)
    assert held(kept) and not held(secret)


def test_a_model_file_neither_downloads_nor_loads_the_network(tmp_path, monkeypatch):
    cbr.save(engine_with("embeddings"), tmp_path / "m.cbr")
    program = """if True:
        import sys, cbr
        engine = cbr.load("m.cbr")
        assert not {"onnxruntime", "huggingface_hub"} & set(sys.modules)
        engine.retrieve({"note": "cannot log in"})"""
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "empty"))
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True
    )
    assert "run: hf download Xenova/all-MiniLM-L6-v2 --revision" in done.stderr
    assert not list(tmp_path.glob("empty/**/*.onnx"))


def test_a_model_in_the_cache_needs_no_connection(folder, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    program = "from cbr_embeddings import *; print(SentenceEmbeddings().embed(['a']).shape)"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "(1, 384)\n" and "Fetching" not in done.stderr


def test_a_model_in_a_folder_must_stay_the_same(tmp_path, folder, monkeypatch):
    shutil.copy(folder / "tokenizer.json", tmp_path)
    (tmp_path / "model.onnx").symlink_to(folder / "onnx/model.onnx")
    cbr.save(engine_with(SentenceEmbeddings(tmp_path)), tmp_path / "m.cbr")
    assert cbr.load(tmp_path / "m.cbr").solve({"note": "cannot log in"}).outcome == "accounts"
    monkeypatch.setattr("cbr_embeddings._LOADED", {})
    with (tmp_path / "tokenizer.json").open("a") as file:
        file.write(" ")
    with pytest.raises(cbr.CBRError, match="not the one that embedded"):
        cbr.load(tmp_path / "m.cbr").solve({"note": "cannot log in"})


def test_a_model_file_of_the_first_release_answers_as_it_did(embedded):
    """Its third case is `long`. The similarities are those that the first release gave."""
    revision = "751bff37182d3f1213fa05d7196b954e230abad9"
    Files.find(SentenceEmbeddings().model, None, revision, download=True)
    long = "The screen stays dark. " * 80 + "password " * 300
    engine = cbr.load(Path(__file__).with_name("first_release.cbr"))
    found = engine.retrieve({"note": "cannot log in"})
    assert [match.id for match in found] == [1, 2, 0]
    assert [x.similarity for x in found] == pytest.approx([0.45644, 0.04172, 0.0045], abs=1e-4)
    assert engine.retrieve({"note": long + "x"})[0].similarity == pytest.approx(1)
    assert embedded == ["cannot log in", long + "x"]
    engine.configure(similarity=Gower(measures={"note": "embeddings"}))
    assert engine.retrieve({"note": "password"}, 3)[1].similarity > 0.3


def test_errors_name_the_cause(tmp_path):
    with pytest.raises(cbr.CBRError, match=r"must have tokenizer\.json"):
        engine_with(SentenceEmbeddings(tmp_path))
    with pytest.raises(cbr.CBRError, match="pooling"):
        SentenceEmbeddings(pooling="median")
