"""What the signature of a plugin says about how to call it."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any


def is_factory(target: Any) -> bool:
    """Every contract takes two values or more, so a function that requires two is the plugin."""
    if inspect.isclass(target):
        return True
    if not inspect.isfunction(target):
        return False
    parameters = inspect.signature(target).parameters.values()
    return sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters) < 2


def binds(function: Callable[..., Any], arguments: Mapping[str, Any]) -> bool:
    try:
        inspect.signature(function).bind(**arguments)
    except TypeError:
        return False
    return True


def flat(bound: inspect.BoundArguments) -> dict[str, Any]:
    arguments: dict[str, Any] = {}
    for name, value in bound.arguments.items():
        gathers = bound.signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD
        arguments.update(value if gathers else {name: value})
    return arguments
