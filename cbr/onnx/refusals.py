"""The engines that an ONNX file cannot express, each with a way on."""

from cbr import registry
from cbr.cycle.batch import check_solvable
from cbr.cycle.state.snapshot import State
from cbr.energy.adapted.energy import Adapted
from cbr.energy.kernel import Kernel
from cbr.errors import InputError
from cbr.learning.additive.measure import Additive
from cbr.similarity.gower import Gower

OUTPUTS = ("outcome", "precedents", "probabilities")


def refusal(what: str, way_on: str) -> InputError:
    return InputError(f"An ONNX file cannot express {what}. {way_on}")


def check(state: State) -> None:
    check_solvable(state.index)
    _check_columns(state)
    _check_plugins(state)
    _check_settings(state)


def _check_columns(state: State) -> None:
    schema = state.index.cases.schema
    if schema.has_solutions:
        raise refusal(
            f"the outcome {state.index.cases.outcome_column.name!r}, which is a solution",
            "Declare it as a category or a number.",
        )
    for attribute in schema.attributes:
        if attribute.kind in ("text", "object"):
            raise refusal(
                f"the {attribute.kind} attribute {attribute.name!r}",
                "Fit with that column ignored, or declared as a category.",
            )
        if attribute.name in ("", *OUTPUTS[: 2 + schema.has_classes]):
            raise refusal(
                f"an input named {attribute.name!r}",
                f"Its outputs are {', '.join(OUTPUTS)}. Fit with another name for that column.",
            )


def _check_plugins(state: State) -> None:
    model = state.model
    if type(model.measure) not in (Additive, Gower):
        raise refusal(
            f"the similarity {registry.name_of(model.measure)!r}",
            'Use the default model, or similarity="gower" with reuse="kernel".',
        )
    if type(model.measure) is Gower and (own := model.measure.get_args().get("measures")):
        raise refusal(
            f"the local measure of {next(iter(own))!r}", "Use Gower without its `measures`."
        )
    if type(model.reuse.energy) not in (Adapted, Kernel):
        raise refusal(
            f"the energy {registry.name_of(model.reuse.energy)!r}", 'Configure reuse="kernel".'
        )
    if model.reuse.adaptation is not None and model.reuse.curves is None:
        raise refusal(
            f"the adaptation {model.named(['adapt'])['adapt']!r}",
            'Configure adapt="additive" or adapt="none".',
        )
    if model.hooks:
        raise refusal("revise hooks", "Configure revise=None, and apply them to its outputs.")


def _check_settings(state: State) -> None:
    recipe = state.model.recipe
    if recipe.abstain is not None:
        raise refusal("abstain", "Configure abstain=None, and test its probabilities instead.")
    if recipe.min_familiarity:
        raise refusal("min_familiarity", "Configure min_familiarity=None.")
    if recipe.time is not None and state.model.reuse.curves is not None:
        raise refusal(f"the weighing of cases by the time {recipe.time!r}", "Configure time=None.")
