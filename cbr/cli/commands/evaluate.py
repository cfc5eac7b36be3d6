"""`cbr evaluate`."""

from argparse import Namespace
from functools import partial

from cbr.cases import CaseBase
from cbr.cli import describing, inputs, outputs
from cbr.cli.screen import Screen
from cbr.cycle.inner import usual_similarity
from cbr.evaluation import Validation, cross_validate, rank_similarities, summary
from cbr.fitting import fit
from cbr.formatting import Figure, duration
from cbr.outcomes import outcome_type
from cbr.readers.reading import find_name
from cbr.views import scores

_MEASURED = ("metric", "score", "spread", "baseline", "size", "seconds_per_query")


def _show(
    screen: Screen, cases: CaseBase, found: dict[str, Validation], energies: dict[str, float]
) -> None:
    first = next(iter(found.values()))
    text = partial(scores.score_text, first.metric)
    describing.show_columns(screen, cases)
    screen.say()
    screen.say(f"{len(first.scores)} folds of {len(cases):,} cases are held out in turn.")
    screen.say()
    header = ["similarity", first.metric, "spread", "cases", "time per query"]
    rows = [
        [name, text(x.score), text(x.spread), round(x.size), duration(x.seconds_per_query)]
        for name, x in found.items()
    ]
    if energies:
        header.append("energy")
        for row, name in zip(rows, found, strict=True):
            row.append(Figure(f"{energies[name]:.4f}" if name in energies else ""))
    screen.table(header, rows)
    screen.say()
    describing.show_metrics(screen, found)
    by_class = scores.by_class(cases.outcome_column.name, first)
    if len(found) == 1 and 0 < len(by_class.rows) <= describing.MOST_CLASSES:
        screen.say()
        screen.table(*by_class)
    for name, validation in found.items():
        if validation.by is not None:
            screen.say()
            if len(found) > 1:
                screen.say(f"{name}:")
            screen.table(*summary.by_value(validation))
    screen.say()
    screen.say(f"The constant answer is the {outcome_type(cases).baseline_name}.")
    if energies:
        screen.say("The order is by total energy, normalised: 0 is perfect, and 0.5 is chance.")
        screen.say("Ties count against a measure, so one with many ranks lower than it predicts.")


def _write_by(results: outputs.Results, found: dict[str, Validation]) -> None:
    """A row for each similarity and value."""
    for name, validation in found.items():
        table = validation.by
        assert table is not None
        key = outputs.free_name(str(table.index.name), ["similarity", *table])
        results.write(["similarity", key, *table], ([name, *row] for row in table.itertuples()))


def run_evaluate(args: Namespace) -> None:
    names = args.similarity + ["auto"] * args.auto
    results = outputs.Results(args, inputs.files_among(args.data, *names))
    similarities = {name: inputs.similarity(name) for name in names}
    options = inputs.fit_options(args) | {"k": args.k, "adapt": inputs.plugin("adapt", args.adapt)}
    cases, seed = inputs.case_file(args).cases, args.seed
    similarities = similarities or {usual_similarity(cases): None}
    options |= inputs.case_options(args, cases)
    fixed = {name: each for name, each in similarities.items() if name != "auto"}
    energies = {}
    apart = {name: options.get(name) for name in ("group", "time")}
    if len(fixed) > 1:
        energies = rank_similarities(cases, fixed, random_state=seed, **apart)["energy"].to_dict()
    found = {}
    by = args.by and (find_name(args.by, cases.schema.order) or args.by)
    for name in dict.fromkeys([*energies, *similarities]):
        make = partial(fit, similarity=similarities[name], **options)
        found[name] = cross_validate(
            make, cases, folds=args.folds, random_state=seed, by=by, **apart
        )
    with results.opened():
        if results.format == "table":
            _show(results.screen, cases, found, energies)
        elif by:
            _write_by(results, found)
            describing.warn_of_no_gain(found)
        else:
            figures = summary.figures(next(iter(found.values())))
            rows = (
                [name, *(getattr(each, part) for part in _MEASURED), energies.get(name)]
                + [
                    side[metric]
                    for metric in figures
                    for side in (each.metrics, each.baseline_metrics)
                ]
                for name, each in found.items()
            )
            more = [prefix + metric for metric in figures for prefix in ("", "baseline_")]
            results.write(["similarity", *_MEASURED, "energy", *more], rows)
            describing.warn_of_no_gain(found)
