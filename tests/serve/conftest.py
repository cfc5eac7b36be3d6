import functools
import tempfile
import time

import pytest
from fastapi.testclient import TestClient

import cbr
from cbr.serve import create_app
from tests.serve import samples
from tests.serve.browser import bench_on, browser  # noqa: F401  (fixtures)


@pytest.fixture(autouse=True)
def _own_temporary_folder(tmp_path, monkeypatch):
    """So that a test sees what a server leaves there."""
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setenv("TMPDIR", str(tmp_path))


@functools.cache
def _sample(name):
    return getattr(samples, name)()


@pytest.fixture
def saved(tmp_path):
    def save(name):
        cbr.save(_sample(name), tmp_path / f"{name}.cbr")
        return tmp_path / f"{name}.cbr"

    return save


@pytest.fixture
def path(saved):
    return saved("loans")


class Client(TestClient):
    def finished(self, job):
        deadline = time.monotonic() + 300
        while job["state"] in ("running", "cancelling"):
            assert time.monotonic() < deadline
            time.sleep(0.02)
            job = self.get(f"/jobs/{job['id']}").json()
        return job

    def done(self, kind, **options):
        job = self.finished(self.post("/jobs", json={"kind": kind, **options}).json())
        assert job["state"] == "done", job
        return job


@pytest.fixture
def client_of():
    def make(path, **options):
        app = create_app(path, token=samples.TOKEN, **options)
        return Client(app, "http://localhost", headers=samples.AUTH)

    return make


@pytest.fixture
def client(client_of, path):
    return client_of(path)
