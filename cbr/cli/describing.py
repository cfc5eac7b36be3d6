"""The views that several commands print."""

from collections.abc import Mapping

from cbr.cases import CaseBase
from cbr.cli.screen import Screen
from cbr.cycle import Engine, Solution
from cbr.errors import warn
from cbr.evaluation import Validation, summary
from cbr.views import columns, models, outcomes, scores

MOST_CLASSES = 30  # a table by class must fit on a screen


def show_columns(screen: Screen, cases: CaseBase) -> None:
    listing, rest = columns.overview(cases)
    screen.table(*listing)
    if rest:
        screen.say("and " + ", ".join(f"{count:,} more of {kind}" for kind, count in rest.items()))


def show_trials(screen: Screen, engine: Engine) -> None:
    if engine.trials:
        screen.say()
        screen.table(*models.trials(engine))
    if reason := models.choice(engine):
        screen.say(reason)


def show_solution(screen: Screen, cases: CaseBase, title: str, solution: Solution) -> None:
    answer = outcomes.answer_text(cases, solution.outcome)
    screen.say(f"{title}: {cases.outcome_column.name} = {answer}", bold=True)
    screen.say()
    for sentences in solution.explanation.split("\n"):
        screen.paragraph(sentences, "  ")
    for listing in outcomes.reasons(cases, solution):
        screen.say()
        screen.table(*listing, "  ")


def show_metrics(screen: Screen, found: Mapping[str, Validation]) -> None:
    screen.table(*scores.compared(found))
    warn_of_no_gain(found)


def warn_of_no_gain(found: Mapping[str, Validation]) -> None:
    for name, validation in found.items():
        if caution := summary.caution(validation):
            warn(f"{name}: {caution}" if len(found) > 1 else caution)
