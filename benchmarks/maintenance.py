"""Maintenance at size, on one thread: beside a prediction of each case, or beside version 0.1.0.

python benchmarks/maintenance.py [influence] [audit] [select] [differences] [report]
    [--released PYTHON] [--cases 100000]

PYTHON is the interpreter of an environment that has version 0.1.0. Times are CPU seconds.
"""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import tables

import cbr
from cbr.maintenance import audit, influence, select


def made_up(size, numeric, seed=0):
    """Eight uniform numbers, of which four bear on the outcome, with noise."""
    random = np.random.default_rng(seed)
    x = random.random((8, size))
    y = np.sin(6 * x[0]) + 2 * x[1] * x[2] + x[3] + random.normal(0, 0.2, size)
    columns = {f"x{j}": column for j, column in enumerate(x)}
    return cbr.CaseBase.from_table(columns | {"y": y if numeric else y > 1}, "y")


def seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def beside_prediction(job, size, numeric):
    cases = made_up(size, numeric)
    engine = cbr.Engine(cases)
    engine.predict(cases.take(np.arange(min(size, 2000))))  # so that both find the index built
    return {"ours": seconds(lambda: job(engine)), "peer": seconds(lambda: engine.predict(cases))}


def selecting(size):
    engine, plans = cbr.Engine(made_up(size, False)), []
    ours = seconds(lambda: plans.append(select(engine, 0.1)))
    plans[0].apply(engine)
    return {"ours": ours, "score": cbr.evaluation.score(engine, made_up(10_000, False, seed=1))}


def differences(size):
    train, test = (rows[:size] for rows in next(tables.field_folds("ames")))
    cases = tables.cases_of(train, numeric=True)
    return {"ours": seconds(lambda: cbr.fit(cases, adapt="differences").predict(test))}


def report(size):
    from cbr.report import write_report

    engine = cbr.Engine(tables.cases_of(next(tables.field_folds("credit"))[0][: min(size, 1000)]))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "report.html")
        return {"ours": seconds(lambda: write_report(path, engine, select(engine, 0.1)))}


JOBS = {
    "influence": lambda size: beside_prediction(influence, size, True),
    "audit": lambda size: beside_prediction(audit, size, False),
    "select": selecting,
    "differences": differences,
    "report": report,
}
# The sizes at which each job has compiled all that it uses.
WARM = {"influence": 5000, "audit": 5000, "select": 25_000, "differences": 100, "report": 100}


def measured(name, size):
    JOBS[name](WARM[name])
    return JOBS[name](size)


def line(name, size, released):
    found, peer = measured(name, size), "a prediction of each case"
    if "peer" not in found and released:
        command = [released, __file__, name, "--cases", str(size), "--json"]
        theirs = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
        found["peer"], peer = theirs["ours"], "0.1.0"
        peer += f" (accuracy {theirs['score']:.3f})" if "score" in theirs else ""
    text = f"{name:12}{found['ours']:7.2f} s"
    text += f" (accuracy {found['score']:.3f})" if "score" in found else ""
    if "peer" in found:
        text += f", {found['ours'] / found['peer']:.2f}× the {found['peer']:.2f} s of {peer}"
    return text


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help="by default all")
    parser.add_argument("--released", help="a Python that has version 0.1.0")
    parser.add_argument("--cases", type=int, default=100_000)
    parser.add_argument("--json", action="store_true", help="print the bare measurements")
    arguments = parser.parse_args()
    if unknown := set(arguments.jobs) - set(JOBS):
        parser.error(f"unknown jobs: {', '.join(unknown)}")
    cbr.configure(threads=1, precompile=True)
    for job in arguments.jobs or JOBS:
        if arguments.json:
            print(json.dumps(measured(job, arguments.cases)))
        else:
            print(line(job, arguments.cases, arguments.released), flush=True)
