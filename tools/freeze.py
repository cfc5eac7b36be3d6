"""Freeze the manual's examples for this release, and list what only its prose shows.

Run it from the top of the repository: `python -m tools.freeze`.
"""

import re
import sys

import cbr
from tests.release.test_manual import FROZEN
from tests.test_docs import EXAMPLES, PAGES, name_of


def words(text: str) -> set[str]:
    """Flags and identifiers."""
    return set(re.findall(r"--[a-z][\w-]*|[A-Za-z_]\w+", text))


def freeze() -> None:
    folder = FROZEN / cbr.__version__
    if folder.exists():
        sys.exit(f"{folder} is frozen already. Raise the version first.")
    for name, code in EXAMPLES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(code, "utf-8")
    print(f"Froze {len(EXAMPLES)} examples in {folder}.")


def list_unguarded() -> None:
    files = [*FROZEN.rglob("*.md"), *FROZEN.rglob("*.py")]
    guarded = words(" ".join(path.read_text("utf-8") for path in files))
    print("No frozen code uses these. Use each name, flag and route in a script under prose/.")
    for page in PAGES:
        shown = words(" ".join(re.findall(r"(?<!`)`([^`\n]+)`", page.read_text("utf-8"))))
        if unguarded := shown - guarded:
            print(f"{name_of(page)}:", *sorted(unguarded))


if __name__ == "__main__":
    freeze()
    list_unguarded()
