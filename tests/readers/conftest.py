import warnings

import pytest

from cbr import CBRWarning


@pytest.fixture(autouse=True)
def no_needless_warnings():
    """A warning that a test does not expect fails it."""
    with warnings.catch_warnings():
        warnings.simplefilter("error", CBRWarning)
        yield


@pytest.fixture
def file(tmp_path):
    """Writes text or bytes, and gives the path."""

    def write(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write
