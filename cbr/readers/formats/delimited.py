"""CSV, TSV and other text with a separator."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice

from cbr import limits
from cbr.errors import LimitError
from cbr.readers.layout import laid_out
from cbr.readers.options import option
from cbr.readers.source import Block, Row, Source, is_mark
from cbr.readers.values.numbers import read_number

# On a tie the earlier wins: in "1,5;2,5" the commas are decimal.
_SEPARATORS = "\t;|,"
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 200, 500_000
# As in 'O'Brien' and 'O\'Brien', which few programs write as 'O''Brien'.
_APOSTROPHE = re.compile(r"(?<=\w)\\?'(?=\w)")
_DECLARED = re.compile(r'"?sep=([^"\r\n])"?\s*', re.IGNORECASE)


def _sample_rows(sample: list[str], separator: str) -> list[list[str]]:
    lines = (line.strip() for line in sample) if separator == " " else sample
    with suppress(csv.Error):
        return list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    return []


def _regularity(sample: list[str], separator: str) -> float:
    """The share of rows that split into the usual number of cells, if that is above one."""
    rows = _sample_rows(sample, separator)
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths:
        return 0
    # A quote left in a cell is the sign of a cut in the wrong place.
    torn = sum(any(cell.count('"') % 2 for cell in row) for row in rows)
    return (max(widths.values()) + widths.total() - torn / 2) / 2 / len(rows)


def _are_one_column(sample: list[str]) -> bool:
    """Whether each line under the first is one number, as 1,5 may be."""
    first, *rest = map(str.strip, sample)
    spaced = " " in first and any(" " in text for text in rest)
    return not spaced and all(read_number(text) or is_mark(text) for text in rest)


def _separator(sample: list[str], usual: str) -> str:
    sample = [line[:_SAMPLE_CHARACTERS] for line in sample if line.strip()]
    sample = [line for line in sample if not line.startswith("# ")] or sample
    if sample[1:] and not set(sample[0]) & set(_SEPARATORS) and _are_one_column(sample):
        return ";" if any("," in line for line in sample) else usual
    scores = {separator: _regularity(sample, separator) for separator in _SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    # Many titles, or many short rows, leave few lines that split.
    ends = scores[best] > 0 and (best in sample[0] or _regularity(sample[-3:], best) == 1)
    if scores[best] > 0.5 or ends:
        return best
    if _regularity(sample, " ") > 0.9:
        cells = [cell for row in _sample_rows(sample, " ")[1:] for cell in row]
        if 2 * sum(bool(read_number(cell)) for cell in cells) > len(cells):
            return " "
    return best if scores[best] > 0.2 else usual


def _quote(sample: list[str], separator: str) -> str:
    """The single quote, if most lines have a cell between two of them, and none a double quote."""
    edge = re.escape(separator)
    # An apostrophe before a sign keeps a cell from running as a formula.
    quoted = re.compile(rf"(?:^|{edge}) *+'(?![=+\-@'])(?:[^']|(?<=\w)'++(?=\w))*+' *+(?:{edge}|$)")
    lines = [line.strip() for line in sample[1:] if line.strip()]
    single = 2 * sum(bool(quoted.search(line)) for line in lines) > len(lines)
    return "'" if single and not any(re.search(rf'(^|{edge}) *+"', x) for x in sample) else '"'


def _rows(
    lines: Iterator[str], source: Source, separator: str, quote: str, line: int
) -> Iterator[Row]:
    # Strict parsing finds unclosed quotes, but must forgive spaces after a closing one.
    closing = f"(?<!{quote})((?:{quote}{quote})*+{quote})"
    padding = re.compile(rf"{closing} ++(?={re.escape(separator)}|\r?$)")
    held: list[str] = []

    def fed() -> Iterator[str]:
        """The line in hand, or the next if a quote has taken that one in."""
        while text := next(lines, "") if held else first:
            held.append(text)
            if separator == " ":
                text = text.replace("\t", " ").strip(" \r\n") + "\n"
            text = _APOSTROPHE.sub("''", text) if quote == "'" else text
            yield padding.sub(r"\1", text) if f"{quote} " in text else text

    def are_rows() -> bool:
        """Whether the lines that a quote has joined would each be a row without it."""
        return width > 1 and all(x.count(separator) == width - 1 for x in held if x.strip())

    reader = csv.reader(
        fed(), delimiter=separator, quotechar=quote, skipinitialspace=True, strict=True
    )
    width = 0
    for first in lines:
        if quote not in first and separator != " ":
            yield line, (cells := first.rstrip("\r\n").split(separator))
            line, width = line + 1, len(cells) if len(cells) > 1 else width
            continue
        held.clear()
        try:
            cells = next(reader)
            stray = len(held) > 1 and are_rows()
        except csv.Error as error:
            if not (stray := separator == "\t" and are_rows()):
                raise _unquoted(error, source, line) from None
        # Many programs that write tabs never quote.
        if stray and separator == "\t":
            source.note("quote", "read a stray quote as text, here and later", line)
            yield from enumerate((text.rstrip("\r\n").split(separator) for text in held), line)
        else:
            if stray:
                source.note("quote", f"a quote joins {len(held)} lines that look like rows", line)
            # Outside quotes, a doubled apostrophe stays doubled.
            yield line, [cell.replace("''", "'") for cell in cells] if quote == "'" else cells
            width = len(cells) or width
        line += len(held)


def _unquoted(error: csv.Error, source: Source, line: int) -> Exception:
    if "field limit" in str(error):
        text = f"a cell is past the limit of {limits.CELL_CHARACTERS:,} characters"
        return source.error(f"{text}, or a quote is not closed", line, kind=LimitError)
    text = 'a quote is not closed, or a quote inside a cell is not doubled ("") or the separator'
    return source.error(f"{text} is not {source.separator!r}: see {option('separator')}", line)


def read_delimited(lines: Iterator[str], source: Source, usual: str) -> Iterator[Block]:
    # The limit belongs to the whole process, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), limits.CELL_CHARACTERS))
    sample, size = [], 0
    for line in islice(lines, _SAMPLE_LINES):
        sample.append(line)
        size += len(line)
        if size > _SAMPLE_CHARACTERS and len(sample) > 5:
            break
    declared = _DECLARED.fullmatch(sample[0]) if sample else None
    separator = source.options.get("separator") or (declared and declared[1])
    source.separator = separator = separator or _separator(sample, usual)
    quote = _quote(sample, separator) if separator != "'" else '"'
    skip = bool(declared)
    rows = _rows(chain(sample[skip:], lines), source, separator, quote, 1 + skip)
    return laid_out(rows, source, text=True)
