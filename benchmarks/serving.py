"""Requests a second of `cbr serve`, beside an empty route and cbrkit's server.

Each server is one uvicorn worker on the loopback, asked by 16 connections of one light client. Name
`empty` or `cbrkit` to run only that comparison. cbrkit runs under `--peer-python`.
"""

import argparse
import asyncio
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import cycle
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
CARS = HERE.parents[1] / "shared" / "data" / "files" / "cars.csv"
CONNECTIONS, ROUNDS, SECONDS, TOKEN = 16, 3, 1.5, "benchmark"


def empty_app() -> Any:
    from fastapi import FastAPI

    app = FastAPI()

    @app.get("/")
    async def nothing() -> None:
        return None

    return app


def cbrkit_retriever() -> Any:
    """Gower, as our server is given it."""
    import cbrkit

    spans = json.loads(os.environ["SPANS"])
    measures = {
        name: cbrkit.sim.numbers.linear(max=span) if span else cbrkit.sim.generic.equality()
        for name, span in spans.items()
    }
    similarity = cbrkit.sim.attribute_value(measures, aggregator=cbrkit.sim.aggregator("fmean"))
    return cbrkit.retrieval.dropout(cbrkit.retrieval.build(similarity), limit=5)


@contextmanager
def server(*command: Any, **environment: str) -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    words = [*map(str, command), "--host", "127.0.0.1", "--port", str(port)]
    process = subprocess.Popen(words, env=os.environ | environment, stdout=subprocess.DEVNULL)
    try:
        while process.poll() is None:
            with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.1)
        yield port
    finally:
        process.kill()
        process.wait()


def uvicorn(python: str, *app: str, **environment: str) -> Any:
    quiet = "--log-level", "warning", "--no-access-log", "--no-server-header"
    return server(python, "-m", "uvicorn", *app, "--app-dir", HERE, *quiet, **environment)


def request(path: str, body: Any = None) -> bytes:
    content = json.dumps(body) if body else ""
    return (
        f"{'POST' if body else 'GET'} {path} HTTP/1.1\r\nHost: localhost\r\n"
        f"Authorization: Bearer {TOKEN}\r\nContent-Type: application/json\r\n"
        f"Content-Length: {len(content)}\r\n\r\n{content}"
    ).encode()


async def _asking(port: int, requests: Sequence[bytes], seconds: float) -> list[bytes]:
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    replies, end = [], time.perf_counter() + seconds
    for each in cycle(requests):
        writer.write(each)
        head = await reader.readuntil(b"\r\n\r\n")
        replies.append(
            await reader.readexactly(int(re.findall(rb"content-length: (\d+)", head)[0]))
        )
        assert head.startswith(b"HTTP/1.1 200"), replies[-1]
        if time.perf_counter() > end:
            break
    writer.close()
    return replies


def reply(port: int, each: bytes) -> Any:
    return json.loads(asyncio.run(_asking(port, [each], 0))[0])


async def _rate(port: int, requests: Sequence[bytes]) -> float:
    start = time.perf_counter()
    shares = [requests[at::CONNECTIONS] or requests for at in range(CONNECTIONS)]
    done = await asyncio.gather(*(_asking(port, share, SECONDS) for share in shares))
    return sum(map(len, done)) / (time.perf_counter() - start)


def compare(title: str, target: float, *sides: tuple[int, Sequence[bytes]]) -> None:
    """The best of rounds that take turns."""
    rounds = [[asyncio.run(_rate(*side)) for side in sides] for _ in range(ROUNDS)]
    ours, theirs = map(max, zip(*rounds, strict=True))
    ratio, rates = ours / theirs, f"{ours:,.0f} / {theirs:,.0f} a second"
    verdict = "met" if ratio >= target else "MISSED"
    print(f"{title:58}{rates:>26}  {ratio:6.2f}× (target {target})  {verdict}", flush=True)


def main() -> None:
    import cbr

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", choices=["empty", "cbrkit"])
    parser.add_argument("--peer-python", default=sys.executable)
    args = parser.parse_args()
    cases = cbr.read_cases(CARS, outcome="price")
    table, queries = cases.to_pandas(), cases.situations.rows()[::5]
    solves = [request("/solve", {"query": query}) for query in queries]

    with tempfile.TemporaryDirectory() as folder:

        def ours(**options: Any) -> Any:
            cbr.save(cbr.fit(cases, "gower", **options), path := Path(folder, "cars.cbr"))
            return server(sys.executable, "-m", "cbr", "serve", path, CBR_TOKEN=TOKEN)

        if args.only != "cbrkit":
            bare = uvicorn(sys.executable, "--factory", "serving:empty_app")
            with ours(max_cases=0.1) as port, bare as other:
                title = "/solve on 10% of the cars / an empty route"
                compare(title, 0.25, (port, solves), (other, [request("/")]))
        if args.only != "empty":
            ranges = table.select_dtypes("number").agg(lambda x: float(x.max() - x.min()))
            spans = json.dumps({name: ranges.get(name) for name in cases.schema.names})
            options = {"SPANS": spans, "CBRKIT_RETRIEVER": "serving:cbrkit_retriever"}
            with ours() as port, uvicorn(args.peer_python, "cbrkit.api:app", **options) as other:
                bodies = [{"casebase": str(CARS), "queries": {"q": query}} for query in queries]
                theirs = [request("/retrieve", body) for body in bodies]
                found = reply(other, theirs[0])["steps"][-1]["queries"]["q"]["ranking"]
                own = reply(port, request("/retrieve", {"query": queries[0]}))["matches"]
                assert [str(match["id"]) for match in own] == found
                compare(
                    "/solve on all 999 cars / cbrkit's /retrieve",
                    10,
                    (port, solves),
                    (other, theirs),
                )


if __name__ == "__main__":
    main()
