"""A program that follows a release's manual works with today's code, or the changelog says why not.

`frozen/VERSION` has the release's examples. Its `prose/` uses what the manual showed only in prose
and tables. Never edit either: for a deliberate break, see `upgrades.toml`.
"""

import tomllib
from pathlib import Path

import pytest

from tests.test_docs import EXAMPLES, ROOT, run_example

FROZEN = Path(__file__).with_name("frozen")
UPGRADES = tomllib.loads(FROZEN.with_name("upgrades.toml").read_text("utf-8")).get("upgrade", [])


def upgraded(name):
    code = (FROZEN / name).read_text("utf-8")
    for upgrade in UPGRADES:
        if upgrade["file"] == name:
            code = code.replace(upgrade["old"], upgrade["new"])
    return code


def released():
    """Each example once, less those that tests/test_docs.py runs because today's are the same."""
    paths = sorted([*FROZEN.rglob("*.md"), *FROZEN.rglob("*.py")])
    names = [path.relative_to(FROZEN).as_posix() for path in paths]
    by_code = {upgraded(name): name for name in names}
    return [name for code, name in by_code.items() if code not in EXAMPLES.values()]


@pytest.mark.parametrize("name", released())
def test_a_released_example_runs(name, tmp_path):
    run_example(name, upgraded(name), tmp_path)


def test_each_upgrade_is_a_step_in_the_changelog():
    changelog = " ".join((ROOT / "CHANGELOG.md").read_text("utf-8").split())
    for upgrade in UPGRADES:
        assert upgrade["old"] in (FROZEN / upgrade["file"]).read_text("utf-8"), upgrade
        assert upgrade["step"] and upgrade["step"] in changelog, upgrade
