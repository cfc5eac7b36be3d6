"""The workbench in Chromium, with a person's hands and a network that can be slow or lossy."""

import re
import shutil
import socket
import threading
import time
from contextlib import contextmanager

import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright

import cbr
from cbr.serve import create_app
from tests.serve.samples import TOKEN

PATIENCE = 240_000  # milliseconds: a job may have to compile its kernels
PROGRAM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update"


@pytest.fixture(scope="module")
def browser():
    if PROGRAM is None:
        pytest.skip("chromium is not on PATH")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield (started := playwright.chromium.launch(executable_path=PROGRAM, args=FLAGS.split()))
        started.close()


class Bench:
    """A server on a thread, and a page that is signed in to it."""

    def __init__(self, page, path, **options):
        self.page, self.path, self.options, self.port = page, path, options, 0
        self.start()
        self.url = f"http://127.0.0.1:{self.port}/"
        page.goto(f"{self.url}#token=once")
        self.sees("Describe a situation")

    def start(self):
        listener = socket.create_server(("127.0.0.1", self.port))
        self.port = listener.getsockname()[1]
        app = create_app(self.path, token=TOKEN, **self.options)
        app.state.service.links["once"] = TOKEN
        self.server = uvicorn.Server(uvicorn.Config(app, log_level="error"))
        self.thread = threading.Thread(target=self.server.run, args=([listener],), daemon=True)
        self.thread.start()

    def stop(self):
        self.server.should_exit = True
        self.thread.join()

    def restart(self):
        self.stop()
        self.start()
        self.page.reload()

    def open(self, name):
        self.page.get_by_role("navigation").get_by_role("link", name=name).click()
        expect(self.page.get_by_role("heading", level=1)).to_have_text(name)

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def enter(self, label, value):
        control = self.page.get_by_label(label, exact=True)
        is_menu = control.evaluate("each => each.tagName") == "SELECT"
        control.select_option(label=value) if is_menu else control.fill(value)

    def type(self, label, text):
        """Key by key, over what is there."""
        control = self.page.get_by_label(label, exact=True)
        control.select_text()
        control.press_sequentially(text, delay=15)
        return control

    def press_twice(self, name, until):
        """A double click, whose second half lands on the page as the first has left it.

        The clicks are stamped 300 ms apart, however long a busy machine takes to draw `until`.
        """
        button = self.page.get_by_role("button", name=name, exact=True)
        button.hover()
        box, start = button.bounding_box(), time.time()
        session = self.page.context.new_cdp_session(self.page)
        spot = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        for moment in (start, start + 0.3):
            for kind in ("mousePressed", "mouseReleased"):
                event = {"type": kind, "button": "left", "clickCount": 1, "timestamp": moment}
                session.send("Input.dispatchMouseEvent", spot | event)
            self.sees(until)
        self.pause()

    def pause(self):
        """Long enough that the next click is no part of a double click."""
        self.page.wait_for_timeout(650)

    def lose_reply(self, method, pattern):
        """The next such request reaches the server, and its reply never comes."""
        lost = []

        def handle(route):
            if lost or route.request.method != method:
                return route.fallback()
            lost.append(route.fetch())
            route.abort()

        self.page.route(re.compile(pattern), handle)

    @contextmanager
    def delaying(self, pattern):
        """Such requests wait until the end of the block."""
        held = []
        is_over = False
        self.page.route(
            re.compile(pattern), lambda route: route.fallback() if is_over else held.append(route)
        )
        yield held
        is_over = True
        for route in held:
            route.fallback()

    def wait_until(self, condition):
        """The page's routes are served only while Playwright has the thread."""
        deadline = time.monotonic() + PATIENCE / 1000
        while not condition():
            assert time.monotonic() < deadline
            self.page.wait_for_timeout(20)

    def sees(self, text, within="body"):
        expect(self.page.locator(within).first).to_contain_text(text)

    def stored(self, id):
        return cbr.load(self.path).cases[id]


@pytest.fixture
def bench_on(browser, saved):
    """It fails a test in which a script fails, text becomes markup, or another site is asked."""
    page, benches, faults = browser.new_page(), [], []
    page.set_default_timeout(PATIENCE)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
    page.on(
        "request",
        lambda sent: re.match("(blob:)?http://127.0.0.1:", sent.url) or faults.append(sent),
    )
    page.on("request", lambda sent: sent.url.endswith("/x") and faults.append(sent))

    def make(name, **options):
        benches.append(Bench(page, saved(name), **options))
        return benches[-1]

    yield make
    page.close()
    for bench in benches:
        bench.stop()
    assert faults == []
