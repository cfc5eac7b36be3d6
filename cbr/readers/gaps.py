"""The ways that files mark a missing value."""

# These mean a gap in any column.
MARKS = frozenset(
    {"", "?", "NA", "N/A", "n/a", "N/a", "n.a.", "N.A.", "#N/A", "#NA", "<NA>", "NaT", "\\N"}
    | {"NaN", "nan", "NAN", "-nan", "null", "NULL", "Null", "<null>", "(null)"}
)
# These mean one among numbers or dates, in any letter case, but may be labels elsewhere.
DASHES = frozenset({"-", "--", "---", "–", "—", "."})
SOFT_MARKS = DASHES | frozenset(
    {"na", "n.d.", "none", "nil", "missing", "unknown", "undefined", "(blank)", "not available"}
    | {"#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#nv"}
)


def is_any_mark(text: str) -> bool:
    return text in MARKS or text.lower() in SOFT_MARKS
