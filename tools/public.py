"""The names that the API reference describes."""

import functools
import importlib
import inspect
import re
from pathlib import Path

import cbr

# The modules that programs may import from. They, and no others, have `__all__`.
_PACKAGES = """cases cli cycle dask energy errors estimators evaluation learning maintenance onnx
plot readers report serve similarity similarity.local storage testing typing"""
PUBLIC = ["cbr", *(f"cbr.{name}" for name in _PACKAGES.split())]
# The reference has every member of these. Other classes have inner methods too, such as a
# measure's `encode`, so only those that the docs show count.
WHOLE = ("cbr.cycle.", "cbr.maintenance.", "cbr.estimators.", "cbr.evaluation", "cbr.dask.")
# Inner names that are spelt like a word in the docs, or that lie in one of those classes.
INNER = re.compile(
    r"Table\.(array|data|like|start|values?|vocabularies|take|rows|__getitem__|__len__)"
    r"|Differences\.(adapted|changes|compiled|features|fitted_to)|.*\.set_\w+_request"
    r"|(CoAT|Kernel|Vote)\.(argmin|energies|margin|strategy|temperature|weights|without_each)"
    r"|CoAT.bandwidth|CaseBase.differences"
)
PROTOCOLS = ("__call__", "__contains__", "__enter__", "__getitem__", "__iter__", "__len__")


@functools.cache
def _on_self(kind):
    return {*kind.__annotations__, *re.findall(r"\bself\.(\w+)", inspect.getsource(kind))}


def members(kind):
    """The names on a class, and those that its methods keep on `self`."""
    ours = [base for base in kind.__mro__ if base.__module__.startswith("cbr.")]
    return set(dir(kind)).union(*map(_on_self, ours))


def _shown_words(root):
    """The words in the code of the docs and the examples."""
    pages = [root / "README.md", *root.glob("docs/*.md")]
    code = [piece for page in pages for piece in re.findall(r"`+([^`]+)`+", page.read_text())]
    code += [script.read_text() for script in root.glob("examples/*.py")]
    return set(re.findall(r"\w+", " ".join(code)))


def public_names():
    """By module and name: the object, and its promised members."""
    shown, found = _shown_words(Path(cbr.__file__).parents[1]), {}
    for module in map(importlib.import_module, PUBLIC):
        for name in getattr(module, "__all__", ()):
            target = getattr(module, name)
            promised = list(_promised(target, shown)) if inspect.isclass(target) else []
            found[module.__name__, name] = target, promised
    return found


def _promised(kind, shown):
    others = [base for base in kind.__mro__ if not base.__module__.startswith("cbr.")]
    for name in sorted(members(kind)):
        owner = next((base for base in kind.__mro__ if name in vars(base)), kind)
        if owner in others or (name.startswith("_") and name not in PROTOCOLS):
            continue
        promised = name in shown or name in PROTOCOLS or kind.__module__.startswith(WHOLE)
        if promised and not INNER.fullmatch(f"{kind.__qualname__}.{name}"):
            yield name
