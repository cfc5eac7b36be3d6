"""Numbers as people write them."""

import re
from collections.abc import Iterable

import numpy as np

from cbr.readers.source import DASHES, LONG, SPACES

_CURRENCY = r"[$€£¥₹₩₽₺₪]|(?:R|US|A|C)\$|EUR|USD|GBP|CHF"
_POWERS = {"k": 3, "thousand": 3, "m": 6, "mn": 6, "million": 6, "b": 9, "bn": 9, "billion": 9}
_SCALE = f"(?ai:{'|'.join(sorted(_POWERS, key=len, reverse=True))})"
_SCALED = re.compile(rf"[0-9] ?({_SCALE})")
_DRESSED = re.compile(
    rf"([+-]?)(?:({_CURRENCY}) ?)?([+-]?)([0-9.,][0-9.,' ]*?(?:[eE][+-]?[0-9]+)?)"
    rf"(?: ?({_SCALE}))?(?: ?({_CURRENCY}|%))?(-?)"
)
_WITH_POINT = re.compile(
    r"(?=\.?[0-9])(?:[0-9]*|[1-9][0-9]{0,2}(?:(?:,[0-9]{2})*(?:,[0-9]{3})+|(?:[ '][0-9]{3})+))"
    r"(?:\.[0-9]*)?(?:[eE][+-]?[0-9]+)?"
)
_PLAIN_SIGNS = str.maketrans("−–\xa0\u202f\u2009\u2019", "--   '")
# Full-width forms, as East Asian keyboards type them.
_PLAIN_SIGNS |= {code + 0xFEE0: code for code in range(0x21, 0x7F)}
_SWAPPED = str.maketrans(".,", ",.")
_UNGROUPED = str.maketrans("", "", ", '")
_MAYBE_GROUPED = re.compile(r" *[+-]?[1-9][0-9]{0,2}[.,][0-9]{3} *")
# Leading zeros, a telephone number, or a part's number such as 27E0111.
_PADDED = r"0[0-9]|\+[0-9]{8,}+(?![.,])"
CODE = re.compile(_PADDED + r"|[0-9]++(?:[eE]0[0-9]|(?<=[0-9]{2})E[0-9])")
_LONGEST = 400


def _value(digits: str, *, negative: bool, power: int) -> int | float:
    digits = "-" * negative + digits.translate(_UNGROUPED)
    if power:
        # By the exponent, so that 8.2% is the very float that 0.082 is.
        number = float(digits) * 10**power if "e" in digits.lower() else float(f"{digits}e{power}")
        return int(number) if power > 0 and number.is_integer() else number
    return int(digits) if digits.lstrip("-").isdecimal() else float(digits)


def unit_of(text: str) -> str:
    """The currency of a number, if it has one."""
    found = re.search(_CURRENCY, text)
    return found[0] if found else ""


def doubtful_amounts(texts: Iterable[str]) -> set[str]:
    """Those such as 12B and 4K, unless a currency, a fraction or their like show them amounts."""
    scales = {x: found[1] for x in texts if (found := _SCALED.search(x)) and read_number(x)}
    plain = {x for x, scale in scales.items() if x.isalnum() and len(scale) == 1}
    many = sum(scale in "kKM" for scale in scales.values()) > 2
    return set() if many or len(plain) < len(scales) else plain


def read_number(text: str) -> dict[str, int | float]:
    """The value under each decimal mark with which the text is a number.

    >>> read_number("1,234"), read_number("(1.234,50 €)"), read_number("12.5%"), read_number("x")
    ({'.': 1234, ',': 1.234}, {',': -1234.5}, {'.': 0.125}, {})
    """
    if len(text) > _LONGEST:
        return {}
    if not text.isascii():
        text = text.translate(_PLAIN_SIGNS)
    if text[:1] == "(" and text[-1] == ")":
        text = "-" + text[1:-1]
    found = _DRESSED.fullmatch(text)
    if not found:
        infinite = text.lower() in ("inf", "-inf", "+inf", "infinity", "-infinity")
        return dict.fromkeys(".,", float(text)) if infinite else {}
    before, currency, between, digits, scale, after, behind = found.groups()
    sign = before + between + behind
    if len(sign) > 1 or (currency and after) or (scale and after == "%"):
        return {}
    # Without a currency, these are metres and bits.
    if scale in ("m", "b") and not (currency or after):
        return {}
    power = _POWERS[scale.lower()] if scale else -2 * (after == "%")
    ways = ((".", digits), (",", digits.translate(_SWAPPED)))
    fitting = ((mark, each) for mark, each in ways if _WITH_POINT.fullmatch(each))
    return {mark: _value(each, negative=sign == "-", power=power) for mark, each in fitting}


def is_signed(cell: object) -> bool:
    """Whether text is a number or a lone dash, which is no formula though it starts like one."""
    return type(cell) is str and ((bare := cell.strip(SPACES)) in DASHES or bool(read_number(bare)))


def plain_numbers(
    cells: list[str], gaps: frozenset[str], mark: str | None
) -> tuple[np.ndarray, str | None] | None:
    """The quick way for a column that leaves no doubt: its numbers, and the mark that it shows."""
    if not cells or not (cells[0] in gaps or read_number(cells[0].strip())):
        return None
    present = cells if gaps.isdisjoint(cells) else [cell for cell in cells if cell not in gaps]
    text = "\n" + "\n".join(present)
    shown = "." if "." in text else "," if "," in text else None
    foreign = text.encode().translate(None, b"0123456789eE+- \n" + (shown or "").encode())
    powers = "e" in text or "E" in text
    coded = rf"\n *+(?:{CODE.pattern if powers else _PADDED})"
    if foreign or text.count("\n") != len(present) or re.search(coded, text):
        return None
    proof = (shown in x and not _MAYBE_GROUPED.fullmatch(x) for x in present) if shown else ()
    if shown and shown != mark and (mark or not any(proof)):
        return None
    present = text[1:].replace(",", ".").split("\n") if shown == "," else present
    try:
        numbers = np.fromiter(map(float, present), dtype=float, count=len(present))
    except ValueError:
        return None
    if np.abs(numbers).max() >= LONG:
        return None
    if len(present) == len(cells):
        return (numbers if shown or powers else numbers.astype(np.int64)), shown
    spread = np.full(len(cells), np.nan)
    spread[[cell not in gaps for cell in cells]] = numbers
    return spread, shown
