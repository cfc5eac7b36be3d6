"""The file gives the engine's answers in JavaScript, through onnxruntime-web."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import cbr
from cbr.cases.strict_json import jsonable
from cbr.similarity import Gower
from tests.onnx.running import assert_same
from tests.onnx.tables import KINDS, cases_of, queries_for
from tests.test_docs import ROOT, blocks, run

pytestmark = [
    pytest.mark.skipif(not (shutil.which("node") and shutil.which("npm")), reason="no Node.js"),
    pytest.mark.filterwarnings("ignore::cbr.CBRWarning"),
]
# It is WebAssembly, so the package has all that it needs. onnxruntime-node downloads binaries.
PACKAGE = "onnxruntime-web@1.31.1"
# Else each start spends seconds on optimising the WebAssembly.
NODE = ["node", "--liftoff-only"]


class NodeSession:
    def __init__(self, engine, folder):
        cbr.onnx.export(engine, folder / "model.onnx")
        shutil.copy(Path(__file__).with_name("answer.mjs"), folder)
        self.folder = folder

    def run(self, _, inputs):
        columns = {name: jsonable(column.tolist()) for name, column in inputs.items()}
        (self.folder / "inputs.json").write_text(json.dumps(columns))
        outputs = json.loads(run([*NODE, "answer.mjs"], self.folder))
        return [np.reshape(values, shape) for shape, values in outputs]


def engines(rng):
    """Between them, they have every operator and every branch."""
    cases = cases_of(rng, list(KINDS), 200, 0.01, 3)
    yield cases, cbr.fit(cases, max_cases=50, class_weights="balanced")
    cases = cases_of(rng, ["garden", "town"], 600, 0.002, "price")
    yield cases, cbr.fit(cases)
    cases = cases_of(rng, list(KINDS), 100, 0.3, 2)
    yield cases, cbr.Engine(cases, Gower(asymmetric="garden"), reuse="kernel", k=2)


def test_node_gives_the_same_answers_and_runs_the_manual(tmp_path):
    """One test, so that the package is installed once however tests are shared among workers."""
    (tmp_path / "package.json").write_text("{}")
    flags = ["--no-package-lock", "--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline"]
    subprocess.run([shutil.which("npm"), "install", *flags, PACKAGE], cwd=tmp_path, check=True)

    rng = np.random.default_rng(0)
    for cases, engine in engines(rng):
        for id, outcome in zip(cases.ids[:3], cases.extras.values(0)[-3:], strict=True):
            engine.revise(id, outcome)
        assert_same(engine, queries_for(rng, cases), NodeSession(engine, tmp_path))

    page = (ROOT / "docs" / "onnx.md").read_text("utf-8")
    (tmp_path / "page.py").write_text("\n".join(blocks(page, "python")), "utf-8")
    (tmp_path / "page.mjs").write_text("\n".join(blocks(page, "js")), "utf-8")
    shown = run([sys.executable, "page.py"], tmp_path) + run([*NODE, "page.mjs"], tmp_path)
    assert shown == "".join(blocks(page, "text"))
    shutil.rmtree(tmp_path / "node_modules")  # 150 MB, and pytest keeps its folders
