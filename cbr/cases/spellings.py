"""Which spellings are one label, as "Yes" and "yes" are, and which are not."""

import re
import unicodedata
from collections.abc import Iterable

# Genotypes such as Aa and AaBb, and units such as mW and kWh, say something by their capitals.
_CASED = re.compile(r"(?i:([a-z])\1){1,4}|[a-z][A-Z][a-z]?")
_SHORT_WORDS = frozenset({"y", "n", "no", "ok"})


def label_key(text: str) -> str:
    """What the spellings of a label share.

    >>> label_key(" Dark  RED."), label_key("Aa"), label_key("mW")
    ('dark red', 'Aa', 'mW')
    """
    spaced = " ".join(unicodedata.normalize("NFKC", text).split())
    if spaced.endswith(".") and spaced[-2:-1].isalpha():
        spaced = spaced[:-1]
    return spaced if _CASED.fullmatch(spaced) else spaced.casefold()


def is_symbol(key: str) -> bool:
    """Whether a label is so short that its case may be its meaning, as with Mb and MB."""
    return len(key) <= 2 and key not in _SHORT_WORDS


class Spellings:
    """Known labels, found despite letter case and spacing wherever only one can be meant.

    >>> known = Spellings(["yes", "a", "A", "b"])
    >>> known.find("YES"), known.find("B")
    ('yes', None)
    """

    def __init__(self, labels: Iterable[str] = ()) -> None:
        self._by_key: dict[str, str | None] = {}
        self._symbols_differ = False
        for label in labels:
            self.add(label)

    def add(self, label: str) -> None:
        key = label_key(label)
        if self._by_key.setdefault(key, label) != label:
            self._by_key[key] = None
            self._symbols_differ |= is_symbol(key)

    def find(self, text: str) -> str | None:
        key = label_key(text)
        return None if self._symbols_differ and is_symbol(key) else self._by_key.get(key)
