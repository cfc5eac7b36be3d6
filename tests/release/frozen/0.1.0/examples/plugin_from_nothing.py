"""A local measure of your own: write it, check it, use it by name, and save a model with it."""

import math
import tempfile
from pathlib import Path

import cbr
from cbr.similarity import Composite


@cbr.register("local", "shared-prefix")
class SharedPrefix:
    """The share of leading parts that two codes have in common, such as 4.2.1 and 4.2.7."""

    symmetric = True

    def __init__(self, separator="."):
        self.separator = separator  # kept under the argument's name, so that it can be saved

    def __call__(self, query_value, case_value):
        first, second = query_value.split(self.separator), case_value.split(self.separator)
        shared = 0
        while shared < min(len(first), len(second)) and first[shared] == second[shared]:
            shared += 1
        return shared / max(len(first), len(second))


parts = ["pump/seal/inner", "pump/seal/outer", "pump/motor", "fan/motor"]
measure = cbr.create("local", "shared-prefix", separator="/")
cbr.testing.check_local(measure, parts)

repairs = {"part": parts, "hours": [900, 4000, 7000, 1200], "fix": ["reseal"] * 2 + ["rewind"] * 2}
cases = cbr.CaseBase.from_table(repairs, outcome="fix")
engine = cbr.Engine(cases, Composite({"part": measure, "hours": "linear"}, weights={"part": 3}))

with tempfile.TemporaryDirectory() as folder:
    cbr.save(engine, Path(folder, "repairs.cbr"))
    loaded = cbr.load(Path(folder, "repairs.cbr"))

solution = loaded.solve({"part": "pump/seal/ring", "hours": 1000})
print(solution.outcome, solution.matches[0].parts)
assert solution.outcome == "reseal"
assert math.isclose(solution.matches[0].parts["part"], 2 / 3)
