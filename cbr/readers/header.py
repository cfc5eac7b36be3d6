"""Where a table starts among the first rows of a file, and whether it has a header."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import zip_longest
from typing import Any

from cbr.errors import shown
from cbr.readers.options import option
from cbr.readers.source import SPACES, Row, Source, folded, is_mark, spelt
from cbr.readers.values.clocks import is_clear
from cbr.readers.values.dates import read_date
from cbr.readers.values.numbers import read_number

_MOST_TITLES = 60
_SAMPLE_ROWS, _SAMPLE_COLUMNS = 50, 200
_RULE = re.compile(r"[-–—=:.]+")
# Orange has a row of types under the names, and then one of roles.
_TYPE = re.compile(r"[cdst]|continuous|discrete|string|time")
_ROLE = re.compile(r"[cimw]|class|ignore|meta|weight|\w+=.*")
# Under its questions, SurveyMonkey has a row of options, and Qualtrics one of ids.
_RESPONSE = re.compile(r"(Open-Ended )?Response")
_IMPORT_ID = '{"ImportId"'


def is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip(SPACES))


def filled(cells: Sequence[Any]) -> list[Any]:
    return [cell for cell in cells if not is_blank(cell)]


def is_word(cell: Any) -> bool:
    """Text that is no number, date, time, truth value or mark of a gap."""
    if not isinstance(cell, str):
        return False
    text = cell.strip(SPACES)
    known = is_mark(text) or text.lower() in ("true", "false")
    return not (known or read_number(text) or read_date(text) or is_clear(text))


def texts_of(cells: Sequence[Any]) -> list[str]:
    return ["" if cell is None else spelt(cell).strip(SPACES) for cell in cells]


def _votes(top: list[Any], rows: Sequence[Row]) -> Counter[str]:
    """Against its column, each cell of a row is a "name", a "number", a "label" or "new"."""
    votes: Counter[str] = Counter()
    others = [cells for _, cells in rows if cells != top]
    for j, text in enumerate(texts_of(top[:_SAMPLE_COLUMNS])):
        if is_mark(text):
            continue
        below = [x for x in texts_of([row[j] for row in others if j < len(row)]) if not is_mark(x)]
        few = below[:_SAMPLE_ROWS]
        if few and 2 * sum(map(is_word, few)) < len(few):
            dated = (read_date(text) or is_clear(text)) and all(map(read_number, few))
            votes["name" if is_word(top[j]) or dated else "number"] += 1
        elif not few and not is_word(top[j]):
            votes["number"] += 1
        elif text in below:
            votes["label"] += 1
        elif 4 * len(set(below)) <= len(below):
            votes["new"] += 1
    return votes


def _hits(cells: Sequence[Any], source: Source) -> int:
    return len(source.wanted.intersection(folded(str(cell)) for cell in cells))


def _start(head: Sequence[Row], source: Source) -> int:
    """The position of the first row that is no title."""
    top = [cells for _, cells in head[:_MOST_TITLES]]
    counts = [len(filled(cells)) for cells in top]
    # The second widest, so that one row with too many cells does not turn the header into a title.
    usual = sorted(counts)[-2:][0]
    if source.options.get("header") is False:
        for i, cells in enumerate(top):
            lone = counts[i] == 1 and (usual > 2 or len(cells) < usual)
            if not ((lone and is_word(filled(cells)[0])) or str(cells[0]).startswith("# ")):
                return i
        return 0
    # pandas leaves the name of its index blank.
    index = [usual == len(cells) == 2 and is_blank(cells[0]) for cells in top]
    first = next(i for i, count in enumerate(counts) if 2 * (count + index[i]) > usual)

    @cache
    def merit(i: int) -> tuple[int, bool, int, bool]:
        worded = all(is_word(x) or is_mark(str(x)) for x in filled(top[i]))
        return _hits(top[i], source), not str(top[i][0]).startswith("#"), counts[i], worded

    best = first
    for i in range(first + 1, len(top)):
        if all(is_word(cell) or is_blank(cell) for cell in top[i]) and merit(i) > merit(best):
            wide = 2 * counts[i] > usual
            better = merit(i)[:2] > merit(best)[:2] and len(top[i]) >= counts[best]
            if wide and (better or _votes(top[i], head[i + 1 :])["name"]):
                best = i
    return best


def _counts_up(cells: Sequence[Any]) -> bool:
    """Whether the numbers in a row are 0, 1, 2 ... or a run of years, as names may be."""
    texts = texts_of([cell for cell in filled(cells) if not is_word(cell)])
    if len(texts) < 2 or not all(text.isdecimal() and len(text) < 5 for text in texts):
        return False
    first = int(texts[0])
    run = [int(text) for text in texts] == list(range(first, first + len(texts)))
    return run and (first == 0 or 1900 <= first <= 2100)


def _described(header: list[Any], body: Sequence[Row], source: Source) -> int:
    """How many rows under the header describe the columns: by units, a rule, or Orange's types."""
    first, second = (texts_of(filled(cells)) for _, cells in body[:2])
    rules = [text for text in first if _RULE.fullmatch(text)]
    if not all(is_word(x) or x in rules or (rules and x == "1") for x in first):
        return 0
    if second[0].startswith(_IMPORT_ID):
        return 2
    if (votes := _votes(body[0][1], body[1:]))["label"]:
        return 0
    if source.separator == "\t" and (second == ["class"] or all(map(_TYPE.fullmatch, first))):
        types = zip(texts_of(header), texts_of(body[0][1]), strict=False)
        source.kinds |= {name: "category" for name, type in types if type in ("d", "discrete")}
        return 1 + all(map(_ROLE.fullmatch, " ".join(second).split()))
    # No case has only values that its columns never have again, and the same one in several.
    if votes["new"] == len(first) > len(set(first)):
        return 1
    units = votes["name"] > (0 if rules else 1) and (bool(rules) or len(body) > 3)
    return units or len(rules) == len(first) > 1


def _joined(upper: list[Any], lower: list[Any]) -> list[str] | None:
    """Names from a row of groups over a row of members, if these tell the columns apart."""
    names, group, members = [], "", Counter(texts_of(lower))
    for above, below in zip_longest(texts_of(upper), texts_of(lower), fillvalue=""):
        group = above or group
        names.append(f"{group} {below}".strip() if below and members[below] > 1 else below or above)
    return None if _has_repeats(names) or len(filled(upper)) < 2 else names


def _survey_names(header: list[Any], body: Sequence[Row]) -> list[str] | None:
    """If the first row has options under the questions, the names that the two rows give."""
    options = texts_of(body[0][1])
    marks = set(filter(_RESPONSE.fullmatch, options))
    if options[0] or not marks or any(marks & set(texts_of(cells)) for _, cells in body[1:]):
        return None
    names, question = [], ""
    for above, below in zip_longest(texts_of(header), options, fillvalue=""):
        question = above or question
        names.append(f"{question} {below}" if below and not _RESPONSE.fullmatch(below) else above)
    return names


def _has_repeats(cells: Sequence[Any]) -> bool:
    return len(set(texts := texts_of(filled(cells)))) < len(texts)


def _header_at(head: Sequence[Row], source: Source) -> tuple[int, bool]:
    """Among rows that are not blank: where the table starts, and whether with a header."""
    start = _start(head, source)
    if "header" in source.options:
        return start, source.options["header"]
    line, cells = head[start]
    votes = _votes(cells, head[start + 1 :])
    data = votes["number"] + votes["label"]
    like_data = votes["number"] or 2 * votes["label"] > min(len(filled(cells)), _SAMPLE_COLUMNS)
    hits, yes, no = _hits(cells, source), option("header", True), option("header", False)
    if votes["name"] or not like_data or (hits and not votes["label"]):
        if votes["number"] > votes["name"] and not hits and not _counts_up(cells):
            text = "this row has numbers in it, and is read as the header"
            source.note("header", f"{text}. If it is a case, give {no}", line)
        return start, True
    if start or votes["new"] >= data or _counts_up(cells):
        text = f"cannot tell whether {shown(cells)} is the header or a case. Give {yes} or {no}"
        raise source.error(f"{text}, or {option('separator')} if the cells are cut wrongly", line)
    if not source.options.get("names"):
        text = "this row looks like a case, so the file is read as having no header. Confirm that"
        source.note("header", f"{text} with {no} or {option('names')}, or give {yes}", line)
    return start, False


def find_header(head: list[Row], source: Source) -> tuple[Row | None, list[Row]]:
    """The names if there are any, and the rows that are cases, among rows that are not blank."""
    start, has_header = _header_at(head, source)
    header, body = head[start] if has_header else None, head[start + has_header :]
    if header and body and (names := _survey_names(header[1], body)):
        header, body = (header[0], names), body[1:]
        source.note("groups", f"read two rows as the names {shown(names)}", header[0])
    elif header and _has_repeats(header[1]) and not source.options.get("names"):
        below = _votes(body[0][1], body[1:]) if body else Counter()
        upper = start if below["name"] > below["number"] else start - 1
        if upper >= 0 and (names := _joined(head[upper][1], head[upper + 1][1])):
            start, header, body = upper, (header[0], names), head[upper + 2 :]
            source.note("groups", f"read two rows as the names {shown(names)}", head[upper][0])
    if start:
        titles = shown([str(filled(cells)[0]) for _, cells in head[:start]])
        source.note("titles", f"passed over what is above {source.unit} {head[start][0]}: {titles}")
    count = _described(header[1], body, source) if header and len(body) > 1 else 0
    for line, cells in body[:count]:
        source.note(f"units {line}", f"passed over {shown(filled(cells))}, as units or types", line)
    return header, body[count:]
