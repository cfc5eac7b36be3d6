"""How alike texts read, by the word counts that their learnt scores hold already."""

from collections.abc import Mapping

from cbr.cases import Attribute
from cbr.learning.text.scores import TextScores
from cbr.similarity import Gower, local


def wording_of(scores: Mapping[str, TextScores], attributes: tuple[Attribute, ...]) -> Gower | None:
    """The default measure of those attributes alone, each of which has scores of its own."""
    if not scores:
        return None
    contents = {name: local.Text() for name in scores}
    for name, measure in contents.items():
        measure.set_state(scores[name].known[0].get_state())
    gower = Gower({each.name: float(each.name in scores) for each in attributes})
    gower.set_state({"spreads": {}, "contents": contents})
    gower._bind(attributes)
    return gower
