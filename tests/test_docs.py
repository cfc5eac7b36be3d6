"""The examples in the README and the docs run, and the scripts in examples/ too."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted([*ROOT.glob("docs/*.md"), *ROOT.glob("plugins/*/README.md")])]
SCRIPTS = sorted((ROOT / "examples").glob("*.py"))


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def commands(text):
    return re.findall(r"^\$ (.*)", "".join(blocks(text, "console")), re.MULTILINE)


def code_of(path):
    """A script, or a page without its prose and the output that it shows."""
    text = path.read_text("utf-8")
    if path.suffix == ".py":
        return text
    code = {
        "python": "\n".join(blocks(text, "python")),
        "console": "".join(f"$ {command}\n" for command in commands(text)),
    }
    return "".join(f"```{language}\n{lines}```\n" for language, lines in code.items() if lines)


EXAMPLES = {name_of(path): code for path in PAGES + SCRIPTS if (code := code_of(path))}


def run(command, folder):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        command, cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def run_example(name, code, folder):
    """A script must print something. A page runs its Python, and then the commands after a `$`."""
    if name.endswith(".py"):
        (folder / "script.py").write_text(code, "utf-8")
        quick = ["--quick"] if "--quick" in code else []
        assert run([sys.executable, "script.py", *quick], folder)
    else:
        (folder / "page.py").write_text("\n".join(blocks(code, "python")), "utf-8")
        run([sys.executable, "page.py"], folder)
        for command in commands(code):
            run(["sh", "-c", command], folder)


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_runs(name, tmp_path):
    run_example(name, EXAMPLES[name], tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
