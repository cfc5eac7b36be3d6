"""Sentence embeddings as a local measure for cbr."""

import json
import threading
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from cbr.errors import InputError, check_choice
from cbr.similarity.local import Cosine
from cbr_embeddings.files import Files
from cbr_embeddings.network import Network
from cbr_embeddings.settings import POOLINGS, Settings

__all__ = ["SentenceEmbeddings"]

_LOADING = threading.Lock()
# By model and checksum. Each is read once in a process.
_LOADED: dict[tuple[str, str], tuple[Files, Network]] = {}


class SentenceEmbeddings(Cosine):
    """The cosine of two texts' sentence embeddings, so that texts match by their meaning.

    Each case's text is embedded once, and a model file holds its vector. A measure that comes
    from such a file never downloads anything. An option that is not given is the model's own.

    Args:
        model: a folder, or a repository on the Hugging Face Hub, with an ONNX file and a
            `tokenizer.json`. A repository is downloaded at first use.
        file: the ONNX file within it. By default `onnx/model.onnx` or `model.onnx`.
        pooling: how the tokens make one vector, such as "mean", "cls" or "lasttoken".
        prefix: put before each text, such as "query: " for E5 models.
        query_prefix: put before a query's text, in place of `prefix`.
        max_tokens: a longer text is embedded in pieces of at most this many.

    Raises:
        InputError: an argument is unusable or, at first use, the model cannot be found or read.
    """

    def __init__(
        self,
        model: str = "Xenova/all-MiniLM-L6-v2",
        *,
        file: str | None = None,
        pooling: str | None = None,
        prefix: str | None = None,
        query_prefix: str | None = None,
        max_tokens: int | None = None,
    ) -> None:
        if pooling is not None:
            check_choice("pooling", pooling, tuple(POOLINGS))
        if max_tokens is not None and (type(max_tokens) is not int or max_tokens < 3):
            raise InputError(f"max_tokens must be a whole number from 3, not {max_tokens!r}.")
        self.model = Files.named(model)
        self.file = file
        self.pooling = pooling
        self.prefix = None if prefix is None else str(prefix)
        self.query_prefix = None if query_prefix is None else str(query_prefix)
        self.max_tokens = max_tokens
        self._state: dict[str, Any] | None = None

    def get_state(self) -> dict[str, Any]:
        """What made the vectors: the model's revision on the Hub, its checksum and its settings."""
        if self._state is None:
            files = Files.find(self.model, self.file, None, download=not self.from_file)
            settings = Settings.read(
                files,
                pooling=self.pooling,
                max_tokens=self.max_tokens,
                prefix=self.prefix,
                query_prefix=self.query_prefix,
            )
            self._state = {
                "revision": files.revision,
                "checksum": files.checksum(),
                "settings": asdict(settings),
            }
        return self._state

    def set_state(self, state: Mapping[str, Any]) -> None:
        """Take up what `get_state` gave.

        Args:
            state: the revision, the checksum and, unless the first release wrote it, the settings.
        """
        self._state = {"revision": state["revision"], "checksum": str(state["checksum"])}
        if "settings" in state:
            self._state["settings"] = asdict(Settings(**state["settings"]))

    @property
    def _settings(self) -> Settings | None:
        stored = self.get_state().get("settings")
        return Settings(**stored) if stored else None

    @property
    def symmetric(self) -> bool:  # type: ignore[override]
        """Whether a query has the same prefix as a case."""
        settings = self._settings
        return settings is None or settings.query_prefix == settings.prefix

    @property
    def paired(self) -> bool:  # type: ignore[override]
        """Whether each text has one vector as a query and another as a case."""
        return not self.symmetric

    @property
    def stored_as(self) -> str:  # type: ignore[override]
        """All that decides a text's vector."""
        state = self.get_state()
        if "settings" not in state:
            return f"{state['checksum']} {self.pooling} {self.max_tokens} {self.prefix}"
        return f"{state['checksum']} {json.dumps(state['settings'], sort_keys=True)}"

    def _loaded(self) -> tuple[Files, Network]:
        state = self.get_state()
        key = (self.model, state["checksum"])
        with _LOADING:
            if key not in _LOADED:
                _LOADED[key] = self._load(state)
            return _LOADED[key]

    def _load(self, state: Mapping[str, Any]) -> tuple[Files, Network]:
        files = Files.find(self.model, self.file, state["revision"], download=not self.from_file)
        if files.checksum(weights="settings" in state) != state["checksum"]:
            raise InputError(
                f"The model in {files.folder} is not the one that embedded these cases. Put "
                "that back, or give the engine a new measure with configure(similarity=...)."
            )
        return files, Network(files)

    def embed(self, values: Sequence[Any]) -> np.ndarray:
        """The embeddings of some texts.

        Args:
            values: the texts.

        Returns:
            An array (texts, dimensions) of 32-bit floats. If the measure is `paired`, a row has the
            text's vector as a query and then its vector as a case.

        Raises:
            InputError: the model is absent, or is not the one that made the stored vectors.
        """
        files, network = self._loaded()
        settings = self._settings or Settings.of_first_release(
            files, self.pooling, self.max_tokens, self.prefix
        )
        texts = [str(value) for value in values]
        prefixes = dict.fromkeys([settings.query_prefix, settings.prefix])
        return np.hstack([network.embed(texts, prefix, settings) for prefix in prefixes])
