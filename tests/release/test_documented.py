"""What is public is plain to see, and is described."""

import ast
import inspect
import re
from pathlib import Path

import cbr
from cbr.cycle import Settings
from tools.public import PUBLIC, public_names

ROOT = Path(cbr.__file__).parent


def test_the_public_modules_and_no_others_have_all():
    listing = {
        ".".join(["cbr", *path.relative_to(ROOT).with_suffix("").parts]).removesuffix(".__init__")
        for path in ROOT.rglob("*.py")
        for node in ast.parse(path.read_text("utf-8")).body
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__"
    }
    assert listing == set(PUBLIC)


def section(doc, title):
    found = re.search(rf"^{title}:\n((?: .*\n?)+)", doc, re.MULTILINE)
    return found and re.findall(r"^    \*{0,2}(\w+):", found[1], re.MULTILINE)


def gaps(target, promised):
    """What a docstring lacks. Only a promised callable must list its arguments and its result."""
    doc = (
        inspect.cleandoc(target.__doc__ or "")
        if inspect.isclass(target)
        else inspect.getdoc(target)
    )
    if not doc:
        yield "has no docstring"
    elif promised and not (inspect.isclass(target) and issubclass(target, Exception | dict)):
        signature = inspect.signature(target)
        names = [x for x in signature.parameters if x != "self" and not x.startswith("_")]
        given = section(doc, "Args") or section(doc, "Attributes") or []
        if "cbr.cycle.Settings" in doc:
            given += section(inspect.getdoc(Settings), "Args")
        if lacking := [name for name in names if name not in given]:
            yield f"does not describe {', '.join(lacking)}"
        extra = set(section(doc, "Args") or ()) - set(names)
        if extra and all(each.kind != each.VAR_KEYWORD for each in signature.parameters.values()):
            yield f"describes {', '.join(sorted(extra))}, which it does not take"
        returns = signature.return_annotation not in (None, "None", signature.empty)
        if (
            names
            and returns
            and inspect.isroutine(target)
            and not re.search("Returns:|Yields:", doc)
        ):
            yield "has no Returns"


def described():
    """Each public function and class, and each method and property that has no underscore."""
    for (_, name), (target, promised) in public_names().items():
        if inspect.isclass(target) or inspect.isfunction(target):
            yield name, target, target.__name__ not in MADE_BY_CBR
        for member in dir(target) if inspect.isclass(target) else ():
            owner = next((base for base in target.__mro__ if member in vars(base)), object)
            if member.startswith("_") or not owner.__module__.startswith("cbr."):
                continue
            found = getattr(target, member)
            found = next(
                (getattr(found, x) for x in ("fget", "func", "compute") if hasattr(found, x)), found
            )
            if inspect.isroutine(found) and not member.endswith("_request"):
                yield f"{owner.__name__}.{member}", found, member in promised


# Results, which programs read and never construct.
MADE_BY_CBR = {"Audit", "CaseBase", "Plan", "Plugin", "Solution", "Table", "Validation"}


def test_every_public_name_and_member_is_described():
    faults = {
        f"{Path(inspect.getsourcefile(inspect.unwrap(target))).relative_to(ROOT)}: {name} {gap}"
        for name, target, promised in described()
        for gap in gaps(target, promised)
    }
    assert not faults, "\n".join(sorted(faults))
