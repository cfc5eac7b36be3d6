import pytest

from fuzz.readers import SUFFIXES, fuzz


@pytest.mark.parametrize("parser", SUFFIXES)
def test_damaged_files_raise_only_our_errors(parser):
    tally = fuzz(parser, runs=60 if parser == "excel" else 300)
    assert 0 < tally["read"] < tally["tried"]
