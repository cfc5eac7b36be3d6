"""The report as a file."""

import base64
import hashlib
from importlib.resources import files

from cbr.cycle import Engine
from cbr.errors import require
from cbr.formatting import percent
from cbr.maintenance import Plan
from cbr.outputs import PathLike, replacing
from cbr.report.contents import contents, text_of
from cbr.report.pictures import HEIGHT, WIDTH, placed


def _asset(name: str) -> str:
    return files("cbr.report").joinpath(name).read_text(encoding="utf-8")


def write_report(
    path: PathLike, engine: Engine, plan: Plan, *, title: str = "Curation report"
) -> None:
    """Write one HTML file on a plan, given the engine before the plan is applied.

    It has the held-out scores, a map of the kept and removed cases, what the similarity learnt,
    the suspects with their neighbours, and a table of all cases. Most time goes to `plan.curve`.

    Args:
        path: the file, which is replaced whole or not at all.
        engine: as it was when the plan was made.
        plan: from `cbr.maintenance.select`.
        title: the heading of the page.

    Raises:
        CBRError: if the extra "plot" is absent, the path is bad, or the plan is for other cases.
    """
    jinja2 = require("jinja2", extra="plot", purpose="The HTML report")
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters.update(count="{:,}".format, percent=percent, text=text_of, placed=placed)
    script = _asset("report.js")
    # The path is tried first, so that a bad one fails before the long work.
    with replacing(path) as temporary:
        page = environment.from_string(_asset("report.html")).render(
            **contents(engine, plan),
            title=title,
            width=WIDTH,
            height=HEIGHT,
            style=_asset("report.css"),
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
        temporary.write_text(page, encoding="utf-8", errors="replace", newline="\n")
