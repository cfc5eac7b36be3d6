"""`cbr demo`."""

import tempfile
from argparse import Namespace
from pathlib import Path

from sklearn.datasets import load_breast_cancer

from cbr import evaluation
from cbr.cases import CaseBase
from cbr.cli import describing
from cbr.cli.screen import Screen
from cbr.cycle import Engine
from cbr.fitting import fit
from cbr.formatting import duration, percent
from cbr.storage import save


def _tumours() -> CaseBase:
    data = load_breast_cancer()
    table = dict(zip(data.feature_names, data.data.T, strict=True))
    return CaseBase.from_table(table | {"diagnosis": data.target_names[data.target]}, "diagnosis")


def _serve(args: Namespace) -> None:
    from cbr.cli.commands import serve  # it needs the extra

    Screen().say("Learning from 569 tumours. This is a copy, and your changes to it are dropped.")
    with tempfile.TemporaryDirectory() as folder:
        args.model = str(Path(folder, "tumours.cbr"))
        save(fit(_tumours(), random_state=args.seed), args.model)
        serve.run_serve(args)


def run_demo(args: Namespace) -> None:
    if args.serve:
        return _serve(args)
    screen, cases, seed = Screen(), _tumours(), args.seed
    screen.say(
        f"Wisconsin breast cancer: {len(cases)} tumours, each with {len(cases.schema.names)} "
        "measurements and a diagnosis."
    )
    screen.say("Each fifth is held out in turn. The first run also compiles, so it takes longer.")
    screen.say()
    rows, engines = [], []
    for name, size in (("all cases", None), ("after selection", 0.1)):

        def make(train: CaseBase, size: float | None = size) -> Engine:
            engines.append(fit(train, max_cases=size, random_state=seed))
            return engines[-1]

        found = evaluation.cross_validate(make, cases, random_state=seed)
        per_query = duration(found.seconds_per_query)
        rows.append([name, round(found.size), percent(found.score), per_query])
    screen.table(["base", "cases", "held-out accuracy", "time per query"], rows)
    screen.say(f"Always answering the commonest class gives {percent(found.baseline)}.")

    _, unseen = evaluation.split(cases, random_state=seed)[-1]
    solutions = engines[-1].solutions(unseen)
    place = next((i for i, each in enumerate(solutions) if each.opposing), 0)
    truth = unseen.rows()[place]["diagnosis"]
    screen.say()
    screen.say(
        f"One tumour that the small base never saw, with cases on both sides. It was {truth}."
    )
    screen.say()
    describing.show_solution(screen, cases, "Prediction", solutions[place])
    screen.say()
    screen.say("Now your own: cbr fit DATA.csv --outcome COLUMN --max-cases 10% -o model.cbr")
