from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import cbr
from cbr import resources

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")

# Small tests would else meet only the twins of some kernels. test_twins.py compares the two.
cbr.configure(precompile=True)

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("the public tables are not in ../shared/data")
    return SHARED_DATA


@pytest.fixture(autouse=True)
def _restore_resources():
    threads, memory = resources.threads(), resources.memory()
    yield
    cbr.configure(threads=threads, memory=memory, precompile=True)


def pytest_make_parametrize_id(val, argname):
    """Name a file's content by its argument: parallel workers must collect the same ids."""
    if isinstance(val, bytes) or (isinstance(val, str) and not val.isprintable()):
        return argname
    return None
