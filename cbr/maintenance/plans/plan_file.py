"""A plan as a text file: a line to edit for each case, and then a record to check the edits by.

    keep    12
    remove  "c7"  # Redundant: ...
    ---
    {"format": 3, ...}

An id is written as JSON, so that 7 and "7" differ and any text fits on one line.
"""

import json
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import attrs

from cbr.cases import Id
from cbr.cycle.answering.answers import Calibration
from cbr.errors import InputError, check_choice, check_count, check_seed, shown
from cbr.outputs import PathLike, replacing
from cbr.readers.streams import read_text

Tuning = tuple[int | None, Calibration]

BY_HAND = "Removed by hand."

_FORMAT = 3
_RULE = "---"
_HEADER = """\
# A plan for a case base. To overrule it, change the first word of a line to keep or remove.
# Every case needs one line, in any order. Text after a # is a comment.
"""
_ENTRY = re.compile(r'(\w+)\s+(-?\d{1,400}|"(?:[^"\\]|\\.)*")\s*(?:#\s*(.*))?')


@attrs.frozen(kw_only=True)
class Record:
    """What a plan was made for.

    `base` is a fingerprint of the cases. `proposed_for` is one of the kept ids and the model that
    the method chose them for, and `tuned_for` of those that `after` was validated on. `groups` has
    each id's place in `classes`, which is empty for numbers. `dropped` are those of `drop`.

    Format 1 lacks the rest. `situations` is a fingerprint of all but the outcomes, `pinned` are the
    ids of `keep`, and `reconsidered` says that the pruned cases are among the `ids`. `similarity`,
    `energy` and `seed` are what the plan was made under, and `measure` a hash of its arguments.

    Format 2 lacks `drawn`, the time of the last change that the engine had seen.
    """

    base: str
    ids: list[Id]
    groups: list[int]
    classes: list[str]
    dropped: list[Id]
    proposed_for: str
    tuned_for: str
    after: Tuning
    situations: str | None = None
    pinned: list[Id] = attrs.field(factory=list)
    reconsidered: bool = False
    similarity: str | None = None
    measure: str | None = None
    energy: str | None = None
    seed: int = 0
    # How the cases were chosen, encoded; None if that is not known. The default is the usual way.
    selection: dict[str, Any] | None = attrs.field(factory=dict)
    drawn: float | None = attrs.field(default=None, converter=attrs.converters.optional(float))


class Contents(NamedTuple):
    kept: list[Id]
    removed: list[Id]
    reasons: dict[Id, str]
    record: Record
    before: Tuning
    curve: dict[int, float]


def check(kept: Sequence[Id], removed: Sequence[Id], record: Record) -> None:
    """Each case is kept or removed, once, and each class keeps one."""
    counts, groups = Counter([*kept, *removed]), dict(zip(record.ids, record.groups, strict=True))
    for id, count in counts.items():
        if id not in groups:
            raise InputError(f"The plan names the case {shown(id)}, which the base lacks.")
        if count > 1:
            raise InputError(f"The plan names the case {shown(id)} {count} times.")
    if lost := [id for id in groups if id not in counts]:
        raise InputError(f"The plan neither keeps nor removes these cases: {shown(lost)}.")
    if not kept:
        raise InputError("The plan keeps no case.")
    kept_groups = {groups[id] for id in kept}
    for group, label in enumerate(record.classes):
        if group not in kept_groups:
            raise InputError(f"The plan would empty the class {label}. Keep one of its cases.")


def _printable(text: str) -> str:
    return "".join(x if x.isprintable() else json.dumps(x)[1:-1] for x in text)


def _line(action: str, id: Id, reason: str | None) -> str:
    entry = f"{action:<7} {json.dumps(id, ensure_ascii=False)}"
    entry += f"  # {reason}" if reason else ""
    return entry if entry.isprintable() else _printable(entry)


def write(path: PathLike, plan: Contents) -> None:
    data = {"format": _FORMAT, **attrs.asdict(plan.record), "before": plan.before}
    data["curve"] = plan.curve
    lines = [_HEADER, *(_line("keep", id, None) for id in plan.kept), ""]
    lines += [_line("remove", id, plan.reasons.get(id)) for id in plan.removed]
    lines += ["", "# Leave what follows as it is.", _RULE]
    lines.append(json.dumps(data, separators=(",", ":"), default=attrs.asdict))
    with replacing(path) as temporary:
        temporary.write_text("\n".join(lines) + "\n", encoding="utf-8")


def _tuning(data: Any) -> Tuning:
    k, calibration = data
    return None if k is None else check_count("k", k), Calibration(**calibration)


def _record(text: str) -> tuple[Record, Tuning, dict[int, float]]:
    try:
        data = json.loads(text)
        version = data.pop("format")
        if version in (1, 2, _FORMAT):
            curve = {int(size): float(score) for size, score in data.pop("curve").items()}
            before, after = _tuning(data.pop("before")), _tuning(data.pop("after"))
            record = Record(**data, after=after)
            sound = len(set(record.ids)) == len(record.ids) == len(record.groups)
            sound = sound and {*record.dropped, *record.pinned} <= set(record.ids)
            sound = sound and all(
                isinstance(x, str | None) for x in (record.similarity, record.energy)
            )
            check_seed(record.seed)
            if not sound or not set(record.groups) <= set(range(len(record.classes) or 1)):
                raise ValueError("its ids and classes do not agree")
            return record, before, curve
    except (
        AttributeError,
        LookupError,
        OverflowError,
        RecursionError,
        TypeError,
        ValueError,
    ) as error:
        raise InputError(f"The record after {_RULE} is damaged ({error}).") from error
    raise InputError(f"The plan has format {shown(version)}, which needs a newer cbr.")


def _entry(line: str) -> tuple[str, Id, str | None]:
    found = _ENTRY.fullmatch(line)
    try:
        id = json.loads(found[2] if found else "")
    except ValueError:
        raise InputError(
            f'Expected keep or remove and then an id, such as 7 or "c7", not {shown(line)}.'
        ) from None
    assert found is not None
    check_choice("action", found[1].lower(), ["keep", "remove"])
    return found[1].lower(), id, found[3]


def read(path: PathLike) -> Contents:
    """The ids come back in the order of the base, whatever the order of the lines."""
    lines, place = [line.strip() for line in re.split(r"\r\n?|\n", read_text(path))], str(path)
    if _RULE not in lines:
        raise InputError(f"{path} is not a whole plan: it lacks the record after {_RULE}.")
    end = lines.index(_RULE)
    seen: dict[Id, int] = {}
    reasons = {}
    try:
        record, before, curve = _record("".join(lines[end + 1 :]))
        known = set(record.ids)
        for number, line in enumerate(lines[:end], 1):
            if not line or line.startswith("#"):
                continue
            place = f"{path}, line {number}"
            action, id, reason = _entry(line)
            if id not in known:
                raise InputError(f"The base has no case {shown(id)}.")
            if id in seen:
                raise InputError(f"The case {shown(id)} is on line {seen[id]} too.")
            seen[id] = number
            if action == "remove":
                reasons[id] = reason or BY_HAND
        place = str(path)
        kept = [id for id in record.ids if id in seen and id not in reasons]
        removed = [id for id in record.ids if id in reasons]
        check(kept, removed, record)
    except InputError as error:
        raise InputError(f"{place}: {error}") from error
    return Contents(kept, removed, reasons, record, before, curve)
