import functools
import os
import pickle
import subprocess
import sys

import pytest

import cbr
from cbr import codec, registry
from cbr.similarity import Composite, local


@pytest.fixture(autouse=True)
def _own_table(monkeypatch):
    monkeypatch.setattr(registry, "_registered", {kind: {} for kind in registry.BUILT_IN})


def stored(plugin):
    return codec.decode(codec.encode(plugin, registry.describe), registry.rebuild)


def near(a, b, width=1):
    return float(abs(a - b) <= width)


def closure(width):
    return lambda a, b: near(a, b, width)


class Near:
    def __init__(self, width):
        self.width, self.wrapped = width, near

    def __call__(self, a, b):
        return near(a, b, self.width)


@pytest.mark.parametrize("target", [near, closure, Near, lambda width: local.Step(width)])
def test_every_form_of_plugin_keeps_its_arguments(target):
    cbr.register("local", "near")(target)
    plugin = cbr.create("local", "near", width=3)
    for each in (plugin, stored(plugin), pickle.loads(pickle.dumps(plugin))):
        assert (each(0, 3), each(0, 4)) == (1, 0)
    with pytest.raises(cbr.CBRError, match="Did you mean 'width'"):
        cbr.create("local", "near", widht=3)


def test_a_callable_object_is_saved_by_name():
    plugin = cbr.register("local", "near")(functools.partial(near, width=3))
    assert stored(plugin) is plugin


def test_a_built_in_wins_a_clash():
    with pytest.warns(cbr.CBRWarning, match="built-in"):
        cbr.register("local", "linear")(near)
    assert isinstance(cbr.create("local", "linear"), local.Linear)


def test_a_local_without_state_is_fitted_again_on_load(tmp_path):
    @cbr.register("local", "over-top")
    class OverTop:
        def fit(self, values):
            self.top = max(values)

        def __call__(self, a, b):
            return b / self.top

    cases = cbr.CaseBase.from_table({"x": [1, None, 4]})
    cbr.save(cbr.Engine(cases, Composite({"x": "over-top"})), tmp_path / "m.cbr")
    assert cbr.load(tmp_path / "m.cbr").similarities([{"x": 0}]).values.tolist() == [[0.25, 0, 1]]


def test_an_unregistered_function_is_refused_at_save(tmp_path):
    engine = cbr.Engine(cbr.CaseBase.from_table({"x": [1, 2]}), Composite({"x": near}))
    with pytest.raises(cbr.CBRError, match=r"'near'.*@cbr\.register"):
        cbr.save(engine, tmp_path / "m.cbr")
    assert not (tmp_path / "m.cbr").exists()


OUTSIDE = """
import cbr
from cbr.similarity import Composite
errors = {each.name: each.error for each in cbr.registry.available()}
assert errors["parity"] is None and "no_such_module" in errors["broken"]
cases = cbr.CaseBase.from_table({"x": [1, 2]})
cbr.save(cbr.Engine(cases, Composite({"x": "parity"})), "m.cbr")
print(cbr.load("m.cbr").retrieve({"x": 8})[0].case)
"""


def test_a_package_from_outside_beside_a_broken_one(tmp_path):
    (tmp_path / "outside.py").write_text("def parity(a, b):\n    return float(a % 2 == b % 2)\n")
    info = tmp_path / "outside-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: outside\nVersion: 1\n")
    points = "[cbr.local]\nbroken = no_such_module:f\nparity = outside:parity\n"
    (info / "entry_points.txt").write_text(points)
    env = os.environ | {"PYTHONPATH": str(tmp_path)}
    command = [sys.executable, "-c", OUTSIDE]
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.stdout == "{'x': 2}\n", done.stderr
    assert "CBRWarning: The local plugin 'broken'" in done.stderr
    with pytest.raises(cbr.CBRError, match="local plugin 'parity'"):
        cbr.load(tmp_path / "m.cbr")
