import runpy
from pathlib import Path


def test_mutated_plans_raise_only_our_errors():
    fuzzer = runpy.run_path(str(Path(__file__).parents[2] / "fuzz" / "plan_file.py"))
    used, refused = fuzzer["run"](range(300))
    assert used > 10 and refused > 10
