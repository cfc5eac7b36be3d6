"""Finding a model's files, and telling whether they have changed."""

import hashlib
import json
import mmap
import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

from cbr.errors import InputError

TOKENIZER = "tokenizer.json"
_USUAL_FILES = ("onnx/model.onnx", "model.onnx")
_SETTINGS = (
    "modules.json",
    "config_sentence_transformers.json",
    "sentence_bert_config.json",
    "*Pooling/config.json",
)
# In ONNX's protocol buffer, a tensor's external_data entry: the key, and the length of its value.
_LOCATION = re.compile(rb"\x0a\x08location\x12([\x01-\x7f])")


def _downloaded(
    model: str, patterns: list[str], revision: str | None, whole: Callable[[Path], bool]
) -> Path:
    """Its folder in the cache. The Hub is asked only if that is not `whole`."""
    from huggingface_hub import snapshot_download

    fetch = partial(snapshot_download, model, revision=revision, allow_patterns=patterns)
    with suppress(OSError, ValueError):
        if whole(folder := Path(fetch(local_files_only=True))):
            return folder
    try:
        return Path(fetch())
    except (OSError, ValueError) as error:
        raise InputError(f"{model!r} is no folder, and cannot be downloaded: {error}") from error


def _is_whole(networks: list[str], folder: Path) -> bool:
    """A model with the pooling of sentence-transformers has its other settings too."""
    unset = (folder / "1_Pooling").exists() and not (folder / "modules.json").exists()
    has_network = any((folder / each).exists() for each in networks)
    return has_network and (folder / TOKENIZER).exists() and not unset


def _cached(model: str, revision: str | None) -> Path:
    from huggingface_hub import try_to_load_from_cache

    tokenizer = try_to_load_from_cache(model, TOKENIZER, revision=revision)
    if not isinstance(tokenizer, str):
        pinned = f" --revision {revision}" if revision else ""
        raise InputError(
            f"The model {model!r} is not on this machine, and a model file never starts a "
            f"download. If you trust it, run: hf download {model}{pinned}"
        )
    return Path(tokenizer).parent


class Files(NamedTuple):
    folder: Path
    network: Path
    revision: str | None

    @staticmethod
    def named(model: str | os.PathLike[str]) -> str:
        """A folder by its whole path, so that a model file opens from any other."""
        is_path = isinstance(model, os.PathLike) or os.path.isdir(model) or model.startswith(".")
        return os.path.abspath(model) if is_path else os.fspath(model)

    @classmethod
    def find(cls, model: str, file: str | None, revision: str | None, *, download: bool) -> Self:
        wanted = [file] if file else list(_USUAL_FILES)
        local = os.path.isabs(model)
        if local:
            folder = Path(model)
        elif download:
            patterns = [*wanted, TOKENIZER, *_SETTINGS]
            folder = _downloaded(model, patterns, revision, partial(_is_whole, wanted))
        else:
            folder = _cached(model, revision)
        networks = [folder / each for each in wanted if (folder / each).is_file()]
        if not networks or not (folder / TOKENIZER).is_file():
            raise InputError(f"{model!r} must have {TOKENIZER} and {' or '.join(wanted)}.")
        files = cls(folder, networks[0], None if local else folder.name)
        if download and not local:
            files._download_rest(model)
        return files

    def _download_rest(self, model: str) -> None:
        """The files that the first ones call for."""
        paths = self.weights()
        if (self.folder / "modules.json").exists():
            paths.append(self.folder / "tokenizer_config.json")
        if missing := [x.relative_to(self.folder).as_posix() for x in paths if not x.exists()]:
            _downloaded(model, missing, self.revision, lambda _: False)

    def weights(self) -> list[Path]:
        """The files beside the network in which it keeps weights."""
        if not self.network.stat().st_size:
            raise InputError(f"{self.network} is empty.")
        with (
            self.network.open("rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
        ):
            names = {data[at.end() : at.end() + ord(at[1])] for at in _LOCATION.finditer(data)}
        paths = [Path(os.fsdecode(name)) for name in sorted(names)]
        if any(path.is_absolute() or ".." in path.parts for path in paths):
            raise InputError(f"{self.network} keeps weights outside its own folder.")
        return [self.network.parent / path for path in paths]

    def checksum(self, *, weights: bool = True) -> str:
        whole = hashlib.sha256()
        for path in (self.network, self.folder / TOKENIZER, *(self.weights() if weights else ())):
            if not path.is_file():
                raise InputError(f"The network's weights are missing: there is no file {path}.")
            with path.open("rb") as file:
                whole.update(hashlib.file_digest(file, "sha256").digest())
        return whole.hexdigest()[:32]

    def settings(self, name: str) -> Any:
        """What one of the model's JSON files holds; nothing, if it has no such file."""
        path = self.folder / name
        try:
            return json.loads(path.read_bytes()) if path.exists() else {}
        except ValueError as error:
            raise InputError(f"{path} is not JSON: {error}") from error
