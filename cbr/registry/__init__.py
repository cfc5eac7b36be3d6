"""Plugins by kind and name: built-ins, entry points and `@cbr.register` share one table."""

import contextlib
import copy
import functools
import importlib
import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal, NamedTuple, TypeVar

from cbr.errors import CBRError, InputError, PluginError, check_choice, shown, unknown, warn
from cbr.registry.built_in import BUILT_IN
from cbr.signatures import binds, flat, is_factory

T = TypeVar("T", bound=Callable[..., Any])
Kind = Literal["local", "similarity", "energy", "adapt", "revise", "retain", "selection"]

_RECIPE = "_cbr_recipe"
_registered: dict[str, dict[str, Any]] = {kind: {} for kind in BUILT_IN}


class Listing(NamedTuple):
    kind: str
    name: str
    source: str
    summary: str
    error: str | None


def _clashes(kind: str, name: str, source: str) -> bool:
    if name in BUILT_IN[kind]:
        warn(f"The {kind} plugin {name!r} from {source} is ignored: a built-in has that name.")
    return name in BUILT_IN[kind]


def register(kind: Kind | str, name: str) -> Callable[[T], T]:
    """Name a class, a factory or a plain function, so that it can be asked for and saved.

    Args:
        kind: "local", "similarity", "energy", "adapt", "revise", "retain" or "selection".
        name: what programs, TOML models and model files will call it.

    Returns:
        A decorator.

    Raises:
        InputError: if the kind is unknown, or the name is not text.
    """
    check_choice("kind of plugin", kind, BUILT_IN)
    if not isinstance(name, str) or not name:
        raise InputError(f"The name of a plugin must be text, not {shown(name)}.")

    def decorate(target: T) -> T:
        if not callable(target):
            raise InputError(f"A plugin must be a class or a function, not {shown(target)}.")
        if _clashes(kind, name, getattr(target, "__module__", "a program")):
            return target
        if inspect.isfunction(target) and is_factory(target):
            factory = target

            @functools.wraps(factory)
            def target(*args: Any, **options: Any) -> Any:
                named = inspect.signature(factory).bind(*args, **options)
                return _remember(factory(*args, **options), kind, name, flat(named))

        _registered[kind][name] = target
        return target

    return decorate


class Wrapping:
    """An adapter around a user's object, which is named and saved as that object."""

    wrapped: Any


def _listed(plugin: Any) -> tuple[str, str] | None:
    """The kind and name under which `BUILT_IN` has an object's own class."""
    path = f"{type(plugin).__module__}:{type(plugin).__qualname__}"
    found = (
        (kind, name) for kind, paths in BUILT_IN.items() for name in paths if paths[name] == path
    )
    return next(found, None)


def _remember(plugin: Any, kind: str, name: str, arguments: Mapping[str, Any]) -> Any:
    """Note on what a factory made how to make it again. A built-in can say that itself."""
    if _listed(plugin):
        return plugin
    if inspect.isroutine(plugin):
        # The factory may hand the same function to others, and a method takes no attributes.
        plugin = _Function(plugin, {})
    with contextlib.suppress(AttributeError, TypeError):
        object.__setattr__(plugin, _RECIPE, (kind, name, dict(arguments)))
    return plugin


class _Function:
    """A plugin that is a function, with its options."""

    def __init__(self, function: Callable[..., Any], options: Mapping[str, Any]) -> None:
        self.__dict__.update(getattr(function, "__dict__", {}))
        self.__name__ = _own_name(function)
        self._function, self._options = function, dict(options)

    def __call__(self, *values: Any) -> Any:
        return self._function(*values, **self._options)

    def __repr__(self) -> str:
        return self.__name__

    def __deepcopy__(self, memo: dict[int, Any]) -> "_Function":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """By name, because what a factory makes is often a closure."""
        kind, name, arguments = getattr(self, _RECIPE)
        return functools.partial(create, kind, name, **arguments), ()


@functools.cache
def _entry_points() -> dict[str, dict[str, Any]]:
    from importlib.metadata import entry_points

    installed = entry_points()
    return {
        kind: {
            point.name: point
            for point in installed.select(group=f"cbr.{kind}")
            if not _clashes(kind, point.name, point.value)
        }
        for kind in BUILT_IN
    }


def names(kind: str) -> list[str]:
    return list(dict.fromkeys([*BUILT_IN[kind], *_registered[kind], *_entry_points()[kind]]))


def _target(kind: str, name: str) -> Any:
    check_choice("kind of plugin", kind, BUILT_IN)
    if not isinstance(name, str):
        raise InputError(f"The name of a plugin must be text, not {shown(name)}.")
    if name in BUILT_IN[kind]:
        module, attribute = BUILT_IN[kind][name].split(":")
        return getattr(importlib.import_module(module), attribute)
    if name in _registered[kind]:
        return _registered[kind][name]
    # Only now, because reading the installed packages' metadata is slow.
    points = _entry_points()[kind]
    if name not in points:
        raise PluginError(
            f"{unknown(f'{kind} plugin', name, names(kind))} If a package or a program "
            "provides it, install the package or register the plugin first."
        )
    try:
        return points[name].load()
    except (Exception, SystemExit) as error:
        raise PluginError(
            f"The {kind} plugin {name!r} ({points[name].value}) is broken: "
            f"{type(error).__name__}: {error}"
        ) from error


@contextlib.contextmanager
def blaming(plugin: Any, what: str) -> Iterator[None]:
    """Turn what a user's code raises into a `PluginError` that names it."""
    try:
        yield
    except CBRError:
        raise
    except Exception as error:
        raise PluginError(
            f"The {what} {label(plugin)} failed: {type(error).__name__}: {error}"
        ) from error


def label(plugin: Any) -> str:
    """What to call a plugin in a message."""
    return repr(plugin if isinstance(plugin, str) else _own_name(plugin))


def _own_name(plugin: Any) -> str:
    return getattr(plugin, "__name__", type(plugin).__name__)


def parameters(kind: str, name: str) -> list[str] | None:
    """The names of the arguments that `create` takes for a plugin, or None if it takes any."""
    target = _target(kind, name)
    if not (inspect.isclass(target) or inspect.isfunction(target)):
        return []
    try:
        found = inspect.signature(target).parameters.values()
    except ValueError:  # written in C
        return None
    if any(each.kind is each.VAR_KEYWORD for each in found):
        return None
    return [each.name for each in found if each.kind is not each.VAR_POSITIONAL]


def create(kind: Kind | str, name: str, /, **arguments: Any) -> Any:
    """The plugin of that kind and name, built with the arguments.

    >>> create("local", "linear", span=10)
    Linear(span=10.0)

    Args:
        kind: as in `register`.
        name: of a built-in, or of a plugin that is registered or installed.
        **arguments: for its constructor.

    Returns:
        A new plugin, or the function itself if it takes no options.

    Raises:
        InputError: if the kind or an argument is unknown.
        PluginError: if the plugin is absent, or fails to load or to build.
    """
    target = _target(kind, name)
    known = parameters(kind, name) if arguments else None
    for argument in arguments:
        if known is not None and argument not in known:
            raise unknown(f"argument of {name!r},", argument, known)
    with blaming(name, f"{kind} plugin"):
        if is_factory(target) or (arguments and binds(target, arguments)):
            plugin = target(**arguments)
        elif arguments:
            plugin = _Function(target, arguments)
        elif hasattr(target, "fit"):
            plugin = copy.deepcopy(target)
        else:
            return target
    return plugin if name in BUILT_IN[kind] else _remember(plugin, kind, name, arguments)


def resolve(kind: str, plugin: Any) -> Any:
    """A plugin that is the caller's own, from a name, a class or an object.

    An object that can be fitted is copied. Functions and hooks are not, because they may be bound
    to the application.
    """
    if isinstance(plugin, str):
        return create(kind, plugin)
    with blaming(plugin, f"{kind} plugin"):
        if inspect.isclass(plugin):
            return plugin()
        return copy.deepcopy(plugin) if hasattr(plugin, "fit") else plugin


def available() -> list[Listing]:
    """Every plugin. A broken one warns, and is listed with its error."""
    listings = []
    for kind in BUILT_IN:
        for name in names(kind):
            source = "built-in" if name in BUILT_IN[kind] else "registered"
            point = _entry_points()[kind].get(name)
            if point and name not in _registered[kind]:
                source = point.dist.name if point.dist else point.value
            try:
                summary = (_target(kind, name).__doc__ or "").strip().partition("\n")[0]
                listings.append(Listing(kind, name, source, summary, None))
            except PluginError as error:
                warn(str(error))
                listings.append(Listing(kind, name, source, "", str(error)))
    return listings


def identify(plugin: Any) -> tuple[str, str] | None:
    """The kind and name under which an object's class, or a function, is known."""
    if recipe := getattr(plugin, _RECIPE, None):
        return recipe[:2]
    if found := _listed(plugin):
        return found
    for kind in BUILT_IN:
        for name in names(kind)[len(BUILT_IN[kind]) :]:
            try:
                target = _target(kind, name)
            except PluginError as error:
                warn(str(error))
                continue
            if target is plugin or target is type(plugin):
                return kind, name
    return None


def _unwrapped(plugin: Any) -> Any:
    return plugin.wrapped if isinstance(plugin, Wrapping) else plugin


def name_of(plugin: Any) -> str:
    """The registered name, or else the name in the code."""
    plugin = _unwrapped(plugin)
    found = identify(plugin)
    return found[1] if found else _own_name(plugin)


def _arguments(plugin: Any, kind: str, name: str) -> dict[str, Any]:
    target = _target(kind, name)
    if target is plugin:
        return {}
    # `get_args` gives a constructor's arguments, which need not be a factory's.
    recipe = getattr(plugin, _RECIPE, None)
    if hasattr(plugin, "get_args") and (inspect.isclass(target) or not recipe):
        return dict(plugin.get_args())
    if recipe:
        return recipe[2]
    arguments = {}
    for name, parameter in inspect.signature(type(plugin)).parameters.items():
        held = next((each for each in (name, f"_{name}") if hasattr(plugin, each)), None)
        if held:
            arguments[name] = getattr(plugin, held)
        elif parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
            raise PluginError(
                f"{label(plugin)} cannot be saved: keep its argument {name!r} as self.{name}, "
                "or give it a get_args() that returns its constructor's arguments."
            )
    return arguments


def describe(plugin: Any) -> dict[str, Any]:
    """A plugin as its kind, name, arguments and state: the `other` hook of `codec.encode`.

    An adapter around a user's object keeps it as `.wrapped`, and is described as that object.
    """
    plugin = _unwrapped(plugin)
    found = identify(plugin)
    if found is None:
        if not callable(plugin):
            raise PluginError(f"{shown(plugin)} cannot be saved: it is neither data nor a plugin.")
        raise PluginError(
            f"{label(plugin)} cannot be saved, because it is not registered and a model file holds "
            f"no code. Put @cbr.register(kind, name) on it, where kind is one of "
            f"{', '.join(BUILT_IN)}, or name it in an entry point."
        )
    with blaming(plugin, "plugin"):
        if hasattr(plugin, "get_state") and not hasattr(plugin, "set_state"):
            raise PluginError(
                f"{label(plugin)} cannot be saved: it has get_state but no set_state."
            )
        state = plugin.get_state() if hasattr(plugin, "get_state") else None
        arguments = _arguments(plugin, *found)
    return {"kind": found[0], "name": found[1], "args": arguments, "state": state}


def rebuild(description: Mapping[str, Any]) -> Any:
    """The inverse of `describe`: the `other` hook of `codec.decode`."""
    plugin = create(description["kind"], description["name"], **description["args"])
    if getattr(plugin, "from_file", None) is False:
        plugin.from_file = True
    if description["state"] is not None:
        with blaming(description["name"], "plugin"):
            plugin.set_state(description["state"])
        with contextlib.suppress(AttributeError, TypeError):
            object.__setattr__(plugin, "_cbr_restored", True)
    return plugin


def needs_fit(plugin: Any) -> bool:
    """Whether a user's object has `fit`, and neither came with its state nor says it is fitted."""
    restored = getattr(plugin, "_cbr_restored", False)
    return hasattr(plugin, "fit") and not getattr(plugin, "fitted", restored)


def fitted(plugin: Any, what: str, data: Callable[[], object], *, anew: bool) -> Any:
    """A user's object, or a copy that is fitted to the data if it needs that or `anew` asks."""
    if not (hasattr(plugin, "fit") if anew else needs_fit(plugin)):
        return plugin
    with blaming(plugin, what):
        plugin = copy.deepcopy(plugin)
        plugin.fit(data())
    return plugin
