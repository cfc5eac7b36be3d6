"""`cbr curate`."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from cbr import registry
from cbr.cases import CaseBase
from cbr.cli import describing, inputs, outputs
from cbr.cli.flags import UsageError
from cbr.cli.screen import Screen
from cbr.cycle import Engine
from cbr.cycle.inner import engine_at, state_of
from cbr.errors import InputError, require, warn
from cbr.fitting import fit
from cbr.formatting import percent
from cbr.learning import Weights
from cbr.maintenance import Plan, select, validate
from cbr.maintenance.plans.plan import apply_in_fit, measure_print
from cbr.maintenance.selection.problem import with_pruned
from cbr.maintenance.selection.selecting import DEFAULT_SHARE
from cbr.readers import output_format
from cbr.storage.files import check_replaceable, load, save
from cbr.views import models, outcomes
from cbr.writing import write_table

_FEWEST_SCORED = 20
_SETTINGS = ("similarity", "reuse", "auto", "costs", "class_weights", "floor", "group", "time")


def _check(args: Namespace, rows: str | None, model: str | None) -> None:
    targets = [rows, args.report, args.plan]
    if model is None and (args.no_archive or args.overwrite):
        raise UsageError("--no-archive and --overwrite are for a model, as in -o NAME.cbr.")
    if all(path is None for path in (*targets, model)):
        raise UsageError("Name an output: -o KEPT.csv, --report REPORT.html or --plan FILE.")
    choosing = (args.max_cases, args.tolerance, args.keep or None, args.drop or None, args.start)
    if args.apply and (args.method != "energy" or any(each is not None for each in choosing)):
        raise UsageError(
            "--apply follows the plan, so it takes no --max-cases, --tolerance, --method, --keep, "
            "--drop or --start. Edit the plan instead."
        )
    sources = inputs.files_among(args.data, args.similarity, args.apply, args.start)
    outputs.check(targets, sources, model)
    if rows is not None:
        output_format(rows)
    if args.report is not None:
        require("jinja2", extra="plot", purpose="The report")


def _whole_engine(cases: CaseBase, options: dict[str, Any], size: float) -> Engine:
    """With every case, but with "auto" settled for a base of that size."""
    options = dict(options)
    if "auto" in (options["similarity"], options["reuse"]):
        options["max_cases"] = size
        small = fit(cases, **options)
        options |= {"similarity": small.similarity, "reuse": small.reuse}
    options["max_cases"] = None
    return fit(cases, **options)


def _planned_engine(args: Namespace, cases: CaseBase, plan: Plan | None) -> Engine:
    """Under the similarity and the energy that the plan was made for, unless flags name others."""
    options = inputs.fit_options(args) | inputs.case_options(args, cases)
    options["similarity"] = inputs.similarity(inputs.similarity_name(args))
    if args.similarity is not None and options["similarity"] != "additive":
        options["reuse"] = options["reuse"] or "auto"
    size = args.max_cases or (len(plan.kept) if plan else DEFAULT_SHARE)
    if plan is None or plan._record.similarity is None or args.auto:
        return _whole_engine(cases, options, size)
    record = plan._record
    unnamed = InputError(
        f"The plan was made under a similarity, {record.similarity}, whose settings it does not "
        "hold. Give the same --similarity as then."
    )
    if args.reuse is None and record.energy in registry.names("energy"):
        options["reuse"] = record.energy
    if args.similarity is None:
        if record.similarity == "composite" or record.similarity not in registry.names(
            "similarity"
        ):
            raise unnamed
        options |= {"similarity": record.similarity, "random_state": record.seed}
    engine = _whole_engine(cases, options, size)
    if args.similarity is None and measure_print(state_of(engine).model) != record.measure:
        raise unnamed
    return engine


def _selected(args: Namespace, engine: Engine, start: Plan | None) -> Plan:
    cases, size = state_of(engine).everything, args.max_cases
    if size is None and args.tolerance is None and (start or len(engine.cases) < len(cases)):
        size = len(start.kept if start else engine.cases)
    return select(
        engine,
        size,
        method=inputs.plugin("selection", args.method),
        keep=inputs.ids(args.keep, cases),
        drop=inputs.ids(args.drop, cases),
        tolerance=args.tolerance,
        start=start,
        reconsider=len(engine.cases) < len(cases),
        random_state=args.seed,
    )


def run_curate(args: Namespace) -> None:
    of_model = inputs.names_model(args, *_SETTINGS)
    model = args.output if str(args.output).lower().endswith(".cbr") else None
    rows = args.output if model is None else None
    _check(args, rows, model)
    source = load(args.data) if of_model else None
    if model is not None:
        check_replaceable(model, source, overwrite=args.overwrite, planning=True)
    given = Plan.read(path) if (path := args.apply or args.start) else None
    screen = Screen()
    if source is not None:
        file = None
        engine = source
    else:
        file = inputs.case_file(args)
        # An unknown id is refused before the work.
        file.cases.positions(inputs.ids(args.keep + args.drop, file.cases))
        describing.show_columns(screen, file.cases)
        screen.say()
        engine = _planned_engine(args, file.cases, given)
    plan = given if given and args.apply else _selected(args, engine, given)
    whole, curated = engine_at(with_pruned(state_of(engine))), engine_at(state_of(engine))
    if given or args.keep or args.drop:
        plan.apply(curated)
    else:
        apply_in_fit(plan, curated)
    cases = whole.cases

    def write_report(path: Path) -> None:
        from cbr.report import write_report

        write_report(path, whole, plan)

    def write_kept(path: Path) -> None:
        if file is None:
            write_table(path, curated.cases.columns())
        else:
            file.copy_rows(cases.positions(curated.cases.ids), path)

    # An edited plan has no score of its own, and a few cases have none to spare.
    scored = None if args.apply or len(cases) < _FEWEST_SCORED else validate(whole, plan)
    with outputs.together(
        [(args.report, write_report), (args.plan, plan.write), (rows, write_kept)]
    ):
        classes = outcomes.classes_kept(cases, curated.cases)
        if 0 < len(classes.rows) <= describing.MOST_CLASSES:
            screen.table(*classes)
            screen.say()
        fields = models.fields(curated)
        kept = len(curated.cases)
        size = f"{kept:,} of {len(cases):,} ({percent(kept / len(cases))})"
        screen.fields({"Kept": size} | {x: fields[x] for x in ("Outcome", "Similarity", "Reuse")})
        if scored is not None:
            screen.say()
            describing.show_metrics(screen, {"kept": scored, "all cases": validate(whole)})
        if model is not None:
            save(curated, model, archive=not args.no_archive, overwrite=args.overwrite)
    if rows is not None and (
        isinstance(curated.similarity, Weights) or state_of(curated).model.measure.learned
    ):
        warn(
            f"The kept rows were chosen for a learnt similarity, which {args.output} does not hold "
            "and which they are too few to teach. For a model that holds both, write NAME.cbr."
        )
    screen.say()
    screen.say(f"Wrote {' and '.join(filter(None, [args.output, args.plan, args.report]))}.")
