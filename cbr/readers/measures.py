"""The files that describe a similarity, as plain data: TOML models and taxonomies."""

import json
import os
from pathlib import Path
from typing import Any

from cbr import limits
from cbr.errors import InputError, LimitError, shown
from cbr.readers import streams
from cbr.readers.formats.records import unique_keys


def _text(path: Path) -> str:
    if os.path.exists(path) and not path.is_file():
        raise InputError(f"{path} is not a file.")
    if os.path.exists(path) and path.stat().st_size > limits.SIMILARITY_FILE_BYTES:
        raise LimitError(f"{path} is past the limit of {limits.SIMILARITY_FILE_BYTES:,} bytes.")
    return streams.read_text(path)


def read_model(path: Path) -> dict[str, Any]:
    """The tables of a TOML file."""
    import tomllib

    text = _text(path)
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise LimitError(f"{path} is nested too deeply.") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None


def read_taxonomy(path: Path) -> dict[Any, Any] | list[Any]:
    """The nested mappings and lists of a YAML or JSON file."""
    import yaml

    # Every scalar stays text, so that the country "no" is not false, and no tag builds an object.
    class Loader(yaml.BaseLoader):
        def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
            own = unique_keys(self.construct_pairs(node, deep=deep))
            # YAML's merge key brings in other mappings, of which the earlier wins.
            others = own.pop("<<", [])
            for other in others if isinstance(others, list) else [others]:
                if not isinstance(other, dict):
                    raise ValueError(f"<< merges mappings, not {shown(other)}")
                own = other | own
            return own

        def construct_scalar(self, node: Any) -> Any:
            return None if node.style is None and node.value in ("", "~", "null") else node.value

    text = _text(path)
    form = "JSON" if path.suffix.lower() == ".json" else "YAML"
    decoder = json.JSONDecoder(object_pairs_hook=unique_keys)
    try:
        tree = decoder.decode(text) if form == "JSON" else yaml.load(text, Loader)
    except RecursionError:
        raise LimitError(f"{path}: It is nested too deeply.") from None
    except (yaml.YAMLError, OverflowError, TypeError, ValueError) as error:
        raise InputError(f"{path}: It is not valid {form}: {error}") from None
    if not isinstance(tree, dict | list):
        raise InputError(f"{path}: It holds no hierarchy.")
    return tree
