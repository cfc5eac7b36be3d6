"""`cbr serve` as a process, on the loopback."""

import http.client
import itertools
import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest
import uvicorn

import cbr
from cbr.cli import main
from cbr.serve import create_app, limits, running
from tests.serve.samples import TOKEN, until

CLIENTS, REQUESTS = 16, 10_000


def heed_signals():
    """A child inherits an ignored SIGHUP from nohup, and SIGINT from a shell's background job."""
    for number in (signal.SIGHUP, signal.SIGINT):
        signal.signal(number, signal.SIG_DFL)


class Server:
    def __init__(self, *words, token=TOKEN):
        self.process = subprocess.Popen(
            [sys.executable, "-m", "cbr", *map(str, words)],
            env=os.environ | {"CBR_TOKEN": token},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
            preexec_fn=heed_signals if os.name == "posix" else None,
        )
        self.said = ""
        for line in self.process.stdout:
            self.said += line
            if "Ctrl-C" in line:
                break
        assert "Ctrl-C" in self.said, self.said
        self.port = int(re.search(r"http://127.0.0.1:(\d+)/", self.said)[1])
        self.token = token or re.search(r"another browser:\s+(\S+)", self.said)[1]

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)

    def call(self, connection, method, path, body=None, **headers):
        headers["Authorization"] = f"Bearer {self.token}"
        connection.request(method, path, body and json.dumps(body).encode(), headers)
        reply = connection.getresponse()
        return reply.status, json.loads(reply.read())

    def once(self, *request, **headers):
        with closing(self.connect()) as connection:
            return self.call(connection, *request, **headers)

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()


@pytest.fixture
def serving():
    started = []
    yield lambda *words, **options: started.append(Server(*words, **options)) or started[-1]
    for server in started:
        if not server.process.stdout.closed:
            server.kill()


def mix(server, numbers, acknowledged, enough=None):
    """Every fifth request is a retain, whose income is its number."""
    with closing(server.connect()) as connection:
        for number in numbers:
            if number % 5:
                route, body = (
                    ("/solve", "/retrieve")[number % 2],
                    {"query": {"income": number % 90}},
                )
                status, reply = server.call(connection, "POST", route, body)
            else:
                body = {"case": {"income": number}, "outcome": "good"}
                key = {"Idempotency-Key": str(number)}
                status, reply = server.call(connection, "POST", "/cases", body, **key)
                assert acknowledged.setdefault(number, reply.get("id")) == reply.get("id")
            assert status == 200, reply
            if enough and len(acknowledged) > 500:
                enough.set()


def incomes(path):
    cases = cbr.load(path).cases
    return {id: row["income"] for id, row in zip(cases, cases.rows(), strict=True) if id >= 120}


def test_sixteen_clients_get_no_error_and_a_kill_loses_no_acknowledged_case(serving, path):
    shares = [range(client, REQUESTS, CLIENTS) for client in range(CLIENTS)]
    server, acknowledged, enough = serving("serve", path, "--port", 0), {}, threading.Event()
    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(mix, server, share, acknowledged, enough) for share in shares]
        assert enough.wait(300)
        server.kill()
    cut_short = (ConnectionError, http.client.HTTPException)
    assert all(isinstance(client.exception(), cut_short) for client in clients)
    assert {(id, number) for number, id in acknowledged.items()} <= incomes(path).items()

    # The clients send everything again, under the same keys, to two workers.
    server = serving("serve", path, "--port", 0, "--workers", 2)
    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(mix, itertools.repeat(server), shares, itertools.repeat(acknowledged)))
    assert len(acknowledged) == REQUESTS // 5
    assert incomes(path) == {id: number for number, id in acknowledged.items()}


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("ending", ["SIGKILL", "SIGHUP"])
def test_workers_share_jobs_and_end_with_their_server(serving, path, tmp_path, ending):
    server = serving("serve", path, "--port", 0, "--workers", 2, token="")
    # The first connection is made before any worker is ready, and waits for one.
    _, job = server.once("POST", "/jobs", {"kind": "plan", "size": 10})
    until(lambda: server.once("GET", f"/jobs/{job['id']}")[1]["state"] == "done")
    with ThreadPoolExecutor(CLIENTS) as pool:
        replies = pool.map(lambda _: server.once("GET", f"/plans/{job['id']}/cases"), range(64))
        assert {(status, reply.get("total")) for status, reply in replies} == {(200, 10)}
    assert server.once("POST", f"/plans/{job['id']}/apply") == (200, {"active": 10})
    assert server.once("GET", "/model")[1]["counts"]["active"] == 10
    assert server.once("GET", "/jobs/other")[1]["code"] == "unknown_job"
    link = {"code": re.search(r"#token=(\S+)", server.said)[1]}
    assert server.once("POST", "/sign-in", link) == (200, {"token": server.token})
    assert server.once("POST", "/sign-in", link)[0] == 401

    server.process.send_signal(getattr(signal, ending))
    server.process.communicate(timeout=120)  # the output ends when the last worker does
    with pytest.raises(ConnectionRefusedError):
        server.once("GET", "/health")
    assert list(tmp_path.iterdir()) == [path]


@pytest.fixture
def impatient(path, monkeypatch):
    """A server that soon gives up on a client, and a connection to it."""
    monkeypatch.setattr(limits, "STALL_SECONDS", 0.3)
    app = create_app(path, token=TOKEN)
    app.get("/large")(lambda: "x" * 30_000_000)  # more than the system's buffers hold
    server = uvicorn.Server(uvicorn.Config(app, **running._UVICORN))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        until(lambda: server.started)
        with socket.create_connection(listener.getsockname(), timeout=60) as connection:
            yield server, connection
        server.should_exit = True
        thread.join()


HEADERS = f" HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\n"


@pytest.mark.parametrize(
    ("sent", "status"),
    [
        ("", b""),
        (f"GET /model{HEADERS}", b""),
        (f"POST /solve{HEADERS}Content-Length: 9\r\n\r\n{{", b"408"),
    ],
    ids=["nothing", "headers", "body"],
)
def test_a_client_that_stops_sending_is_cut_off(impatient, sent, status):
    _, connection = impatient
    connection.sendall(sent.encode())
    with connection.makefile("rb") as reply:
        assert reply.read()[9:12] == status


def test_a_client_that_stops_reading_is_cut_off(impatient):
    server, connection = impatient
    connection.sendall(f"GET /large{HEADERS}\r\n".encode())
    assert connection.recv(12) == b"HTTP/1.1 200"
    until(lambda: not server.server_state.connections)


@pytest.mark.parametrize("stop", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_the_demo_prints_a_link_that_signs_in_and_leaves_nothing_behind(serving, tmp_path, stop):
    server = serving("demo", "--serve", "--port", 0, token="")
    status, model = server.once("GET", "/model")
    assert (status, model["counts"]["active"]) == (200, 569)
    assert server.once("GET", "/jobs") == (200, {"jobs": []})
    assert server.once("GET", "/model", Host="other.example")[0] == 400
    server.process.send_signal(getattr(signal, stop))
    rest, _ = server.process.communicate(timeout=60)
    assert server.token not in rest and "Traceback" not in rest
    assert list(tmp_path.iterdir()) == []


def test_a_busy_port_or_a_missing_file_is_one_line(path, capsys, monkeypatch):
    monkeypatch.setenv("CBR_TOKEN", TOKEN)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["serve", str(path), "--port", str(taken.getsockname()[1])]) == 1
    assert main(["serve", "absent.cbr", "--port", "0"]) == 1
    assert main(["serve", str(path), "--port", "70000"]) == 1
    busy, absent, large = capsys.readouterr().err.splitlines()
    assert "--port" in busy and "absent.cbr" in absent and "65535" in large
