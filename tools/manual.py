"""A MkDocs hook. It adds what lies outside docs/, and a reference page for each public module.

The README's table of pages gives their order, and public.py gives the public names.
"""

import inspect
import re
import runpy
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

import griffe
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[1]
_PUBLIC = runpy.run_path(str(ROOT / "tools/public.py"))
PUBLIC = _PUBLIC["PUBLIC"]
_LINKED = ("CHANGELOG.md", "LICENSE", "benchmarks/*.py", "examples/*.py", "plugins/*/README.md")


def on_config(config: Any) -> None:
    pages = re.findall(r"\[([^]]+)\]\(docs/(\w+\.md)\)", _readme().partition("## Manual")[2])
    config.nav = [
        {"Start": "index.md"},
        {"Manual": [{title: page} for page, title in {b: a for a, b in pages}.items()]},
        {"Reference": [{module: f"reference/{module}.md"} for module in PUBLIC]},
        {"Changelog": "CHANGELOG.md"},
    ]


def _readme() -> str:
    return (ROOT / "README.md").read_text("utf-8")


def _reference() -> dict[str, str]:
    """Each name is described once, under the first module that offers it."""
    pages: dict[str, list[str]] = defaultdict(list)
    homes: dict[int, str] = {}
    for (module, name), (target, members) in _PUBLIC["public_names"]().items():
        if inspect.ismodule(target):
            continue
        if (home := homes.setdefault(id(target), module)) != module:
            pages[module].append(f"`{name}` is also in [`{home}`]({home}.md).")
        else:
            options = f"{{members: {members or False}, heading_level: 2}}"
            pages[module].append(f"::: {module}.{name}\n    options: {options}")
    return {
        module: "\n\n".join([f"# {module}", sys.modules[module].__doc__ or "", *pages[module]])
        for module in PUBLIC
    }


def on_files(files: Files, config: Any) -> None:
    made = {"index.md": re.sub(r'([("])docs/', r"\1", _readme())}
    made |= {f"reference/{module}.md": text for module, text in _reference().items()}
    for path in (path for pattern in _LINKED for path in ROOT.glob(pattern)):
        text = path.read_text("utf-8").replace("](../../docs/", "](../../").replace("](docs/", "](")
        made[path.relative_to(ROOT).as_posix()] = text
    for name, content in made.items():
        files.append(File.generated(config, name, content=content))


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    """The site's root is docs/, so a link from there to the repository's root stays inside."""
    if "/" in page.file.src_uri:
        return markdown
    return markdown.replace("](../README.md", "](index.md").replace("](../", "](")


class Examples(griffe.Extension):
    """Shows a docstring's examples as code."""

    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        if obj.docstring:
            text = obj.docstring.value
            obj.docstring.value = re.sub(r"(?m)^>>> .*(\n.+)*", "```pycon\n\\g<0>\n```", text)
