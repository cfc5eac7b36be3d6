"""Speed and memory, as ratios to a peer in the same run. `make bench` sets the peers up.

Each job runs in a process of its own, and both sides get the same number of threads: one where the
peer can use only one. Name jobs on the command line to run only those, such as `uniform`, `frame`
or `frame:churn`; `plot` draws the growth.
"""

import importlib
import json
import os
import subprocess
import sys
from functools import partial
from typing import NamedTuple

CORES = os.cpu_count() or 1


class Job(NamedTuple):
    """`faster` is the least ratio of the baseline's time to ours, and `slower` the most of ours."""

    title: str
    threads: int
    faster: float | None = None
    slower: float | None = None
    megabytes: float | None = None
    module: str = "jobs.engine"


index_job = partial(Job, threads=1, module="jobs.search")
vector_job = partial(Job, threads=1, faster=0.9, megabytes=300, module="jobs.vectors")
text_job = partial(Job, threads=1, module="jobs.texts")
inference_job = partial(Job, threads=1, module="jobs.inference")
JOBS = {
    "energies": Job("Exact energies, 2,000 cases / NumPy O(n²)", 1, faster=600),
    "growth": Job("Exact energies, 10,000 / 1,000 cases", CORES, slower=20),
    "letter": Job("Exact energies, 20,000 cases, 26 classes", CORES, megabytes=1024),
    "cars": Job("Top 5 of 20,000 cars / cbrkit", 1, faster=3000),
    "million": Job("Top 5 of 1,000,000 / scikit-learn", CORES, faster=2, megabytes=1024),
    "uniform": index_job("Top 5 of 1,000,000 / cKDTree", faster=3),
    "flights": index_job("Top 5 of flights, 8 numbers / cKDTree", faster=2),
    "mixed": index_job("Flights with categories and gaps / scan", faster=10),
    "filtered": index_job("One query, a fifth pass / unfiltered", slower=2),
    "building": index_job("Building the index / cKDTree", slower=1),
    "ten_million": index_job("One query, 10,000,000 / 1,000,000 cases", slower=3),
    "wide": index_job("64 uniform numbers / scan", slower=1.1),
    "vectors": vector_job("30,000 vectors, a batch / NumPy"),
    "one_vector": vector_job("30,000 vectors, one query / NumPy"),
    "solve": Job("solve on 200 cases / KNeighborsClassifier", 1, faster=3),
    "retain": Job("Retain and solve on 100,000 / solve", CORES, slower=2),
    "condense": Job("Select 5% of phoneme / imbalanced-learn", 1, faster=5),
    "select_growth": Job("Select 500 from 100,000 / 10,000", CORES, slower=12, megabytes=2048),
    "help_text": Job("cbr --help / import numpy", CORES, slower=2),
    "one_row": Job("cbr predict / import sklearn.neighbors", CORES, slower=1.5),
    "text_audit": text_job("Audit of 50,000 / 5,000 texts", slower=15),
    "text_opening": text_job("Opening 50,000 texts / TfidfVectorizer", slower=1),
}
_INFERENCE = {
    "frame": inference_job("100,000 rows / CatBoost", faster=0.5),
    "mapping": inference_job("one query / CatBoost", faster=2),
    "explained": inference_job("explained as JSON / SHAP values", faster=5),
    "onnx": inference_job("onnxruntime / solve", faster=1),
    "first_answer": inference_job("first / later cbr predict", slower=2),
    "first_fit": inference_job("first / later cbr fit", slower=2),
}
JOBS |= {
    f"{name}:{table}": job._replace(title=f"{table}, {job.title}")
    for name, job in _INFERENCE.items()
    for table in ("churn", "credit", "ames")
}


def duration(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{seconds * scale:.3g} {unit}"


def report(name: str) -> None:
    job = JOBS[name]
    threads = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], str(job.threads))
    command = [sys.executable, __file__, "--child", name]
    output = subprocess.run(command, env=os.environ | threads, check=True, stdout=subprocess.PIPE)
    ours, baseline, peak, note = json.loads(output.stdout)
    met, ratio = not job.megabytes or peak < job.megabytes, ""
    if job.faster:
        met &= baseline / ours >= job.faster
        places = 0 if baseline > 100 * ours else 2
        ratio = f"{baseline / ours:,.{places}f}× faster (target {job.faster:,})"
    elif job.slower:
        met &= ours / baseline <= job.slower
        ratio = f"{ours / baseline:.2f}× the time (target {job.slower})"
    times = duration(ours) + (f" / {duration(baseline)}" if baseline else "")
    memory = f"{peak:,.0f} MB" if peak == peak else ""
    verdict = "met" if met else "MISSED"
    print(f"{job.title:44}{times:>20}  {ratio:32}{memory:>8}  {verdict:7}{note}", flush=True)


def plot() -> None:
    import numpy as np
    from jobs import engine
    from matplotlib.figure import Figure

    import cbr

    cbr.configure(threads=1, precompile=True)
    sizes, random = [250, 500, 1000, 2000, 4000, 8000], np.random.default_rng(0)

    def quadratic(size: int) -> float:
        y = random.integers(0, 2, size)
        inputs = random.random((size, size)), y[:, None] == y, y, random.random(size)
        return engine.best(lambda: engine.quadratic_energies(*inputs), 2)

    figure = Figure(figsize=(6, 3.6), layout="constrained")
    axes = figure.subplots()
    axes.loglog(sizes, list(map(quadratic, sizes)), "o-", label="published method, NumPy")
    ours = [engine.best(engine.thousand_energies(size)) / 1000 for size in sizes]
    axes.loglog(sizes, ours, "o-", label="cbr")
    axes.set_xticks(sizes, map("{:,}".format, sizes))
    axes.set_xticks([], minor=True)
    axes.set(xlabel="cases", ylabel="seconds per query", title="Exact energies, one thread")
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(os.path.join(os.path.dirname(__file__), "../docs/images/growth.png"), dpi=100)


def main(arguments: list[str]) -> None:
    if arguments[:1] == ["--child"]:
        import cbr

        job = JOBS[arguments[1]]
        name, *table = arguments[1].split(":")
        cbr.configure(threads=job.threads, precompile=True)
        print(json.dumps(getattr(importlib.import_module(job.module), name)(*table)))
        return
    for asked in arguments or JOBS:
        for name in [name for name in JOBS if name.startswith(f"{asked}:")] or [asked]:
            plot() if name == "plot" else report(name)


if __name__ == "__main__":
    main(sys.argv[1:])
