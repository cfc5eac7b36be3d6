"""The words of a text, in any script."""

import functools
import itertools
import re
import unicodedata

# Thai and Lao, Tibetan, Myanmar, Khmer; then kana and Han, in which one character has a meaning.
_SPELT = "\u0e00-\u0eff\u0f40-\u0fbc\u1000-\u109f\u1780-\u17d3"
_PICTURED = "\u3005\u3041-\u30fa\u30fc\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U0003ffff"
_PLAIN_WORD, _PICTURE = re.compile(r"\w+"), re.compile(f"[{_PICTURED}]")
_UNSPACED_WORD = re.compile(f"[{_SPELT}]{{5}}|[{_PICTURED}]{{2}}")
# Lower case, and a space for all else. This is three times as fast as the pattern.
_ASCII_WORDS = re.sub(rb"\W", b" ", bytes(range(256)).lower())


def _is_mark(code: int) -> bool:
    """Python's \\w leaves out combining marks, which are the vowels of many scripts."""
    return unicodedata.category(chr(code))[0] == "M" or code in (0x200C, 0x200D)


@functools.cache
def _patterns() -> tuple[re.Pattern[str], ...]:
    """What \\w+ would get wrong; a run without spaces, or else a word; a letter with its marks."""
    runs = (list(run) for marks, run in itertools.groupby(range(0x20000), _is_mark) if marks)
    marks, unspaced = "".join(f"{chr(run[0])}-{chr(run[-1])}" for run in runs), _SPELT + _PICTURED
    word = f"((?:[{unspaced}][{marks}]*)+)|((?:[^\\W{unspaced}][{marks}]*)+)"
    return tuple(map(re.compile, (f"[{marks}{unspaced}]", word, f".[{marks}]*")))


def words(text: str) -> list[str]:
    """In lower case. In a script without spaces, each two letters in a row stand for a word, and
    so does each Han or kana character.

    >>> words("Won't PRINT"), words("दिल का"), words("卡纸了")
    (['won', 't', 'print'], ['दिल', 'का'], ['卡', '纸', '了', '卡纸', '纸了'])
    """
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).casefold()
    if text.isascii():
        return text.encode().translate(_ASCII_WORDS).decode().split()
    if not _patterns()[0].search("".join(set(text))):
        return _PLAIN_WORD.findall(text)
    _, runs, letter = _patterns()
    found: list[str] = []
    for unspaced, word in runs.findall(text):
        letters = letter.findall(unspaced) if unspaced else [word]
        found += letters if len(letters) == 1 else filter(_PICTURE.match, letters)
        found += map(str.__add__, letters, letters[1:])
    return found


def spaced_words(text: str) -> list[str]:
    """As a stored model without `any_script` counted them: cut at spaces and combining marks."""
    return _PLAIN_WORD.findall(text.casefold())


def word_count(text: str) -> int:
    """Roughly: by the spaces or, in a script without them, by the usual length of a word."""
    return max(len(text.split()), 0 if text.isascii() else len(_UNSPACED_WORD.findall(text)))
