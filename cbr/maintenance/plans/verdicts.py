"""What people did after a plan was drawn or applied, which the plan must not overrule."""

from cbr.cases import Id
from cbr.cycle.recipe import is_auto
from cbr.cycle.state.snapshot import State
from cbr.maintenance.marks import Mark, ids_with


class Verdicts:
    """The changes after some time, without those that applied or undid a plan."""

    def __init__(self, state: State, time: float) -> None:
        self._state = state
        self._events = [
            event
            for event in state.history
            if event.time > time and event.detail.keys().isdisjoint(("plan", "undoing"))
        ]

    def ids(self, action: str, mark: Mark | None = None) -> set[Id]:
        """The cases that an action touched. For "tag" and "untag", give the mark."""
        events = (x for x in self._events if x.action == action and x.detail.get("name") == mark)
        return {id for event in events for id in event.ids}

    def given(self, mark: Mark) -> set[Id]:
        """The cases that got the mark, and still have it."""
        return self.ids("tag", mark) & ids_with(self._state, mark)

    def lifted(self, mark: Mark) -> set[Id]:
        """The cases that lost the mark, and still lack it."""
        return self.ids("untag", mark) - ids_with(self._state, mark)

    @property
    def refitted(self) -> bool:
        """Whether a calibration from before may no longer suit the model."""
        return any(event.action in ("configure", "refit", "add_column") for event in self._events)

    @property
    def set_k(self) -> bool:
        """Whether `k` was configured, to a number or to None."""
        changes = (event.detail["to"] for event in self._events if event.action == "configure")
        return any("k" in each for each in changes) and not is_auto(self._state.model.recipe.k)
