"""Running a model."""

import operator
from collections import defaultdict
from itertools import takewhile
from typing import Any

import numpy as np

from cbr.errors import InputError
from cbr_embeddings.files import TOKENIZER, Files
from cbr_embeddings.settings import MOST_TOKENS, Settings

_OWN_EMBEDDING = "sentence_embedding"
_TYPES = {"tensor(int32)": np.int32, "tensor(float)": np.float32, "tensor(float16)": np.float16}


def _shared(first: list[int], second: list[int]) -> int:
    """How many tokens both begin with."""
    return sum(takewhile(bool, map(operator.eq, first, second)))


def _input(port: Any, tokens: np.ndarray, settings: Settings) -> np.ndarray:
    if port.name == "input_ids":
        return tokens
    if port.name == "attention_mask":
        return np.ones_like(tokens)
    if port.name == "token_type_ids" or settings.first_release:
        return np.zeros_like(tokens)
    if port.name == "position_ids":
        return np.indices(tokens.shape)[1]
    if port.name.startswith("past_key_values"):  # a decoder's memory of earlier tokens: none
        _, heads, _, width = port.shape
        return np.zeros((len(tokens), heads, 0, width))
    raise InputError(f"The network has the input {port.name!r}, which is not one of a text's.")


class Network:
    """A tokenizer and an ONNX session. Threads may share it."""

    def __init__(self, files: Files) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        options = onnxruntime.SessionOptions()
        # Or its idle threads would spin, and slow the search that follows.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            tokenizer = Tokenizer.from_file(str(files.folder / TOKENIZER))
            self._session = onnxruntime.InferenceSession(
                files.network, options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # neither library has a class for its errors
            raise InputError(f"The model in {files.folder} cannot be read: {error}") from error
        tokenizer.padding = tokenizer.truncation = None
        self._tokenizer = tokenizer.compile()
        self._outputs = [each.name for each in self._session.get_outputs()]
        # How many special tokens end every text.
        nothing, word = self._tokens(["", "a"])
        self._closing = _shared(nothing[::-1], word[::-1])

    def _tokens(self, texts: list[str]) -> list[list[int]]:
        encodable = [text.encode(errors="replace").decode() for text in texts]
        return [list(each.ids) for each in self._tokenizer.encode_batch(encodable)]

    def _pieces(self, tokens: list[int], opening: list[int], settings: Settings) -> list[list[int]]:
        """A long text in equal pieces, each with the special tokens and the prefix."""
        if len(tokens) <= settings.max_tokens:
            return [tokens]
        start = _shared(opening, tokens)
        stop = len(tokens) - self._closing
        if settings.first_release:
            return [tokens[: settings.max_tokens - self._closing] + tokens[stop:]]
        room = settings.max_tokens - start - self._closing
        if room < 1:
            raise InputError(
                f"The prefix fills all {settings.max_tokens} tokens. Raise max_tokens."
            )
        parts = np.array_split(tokens[start:stop], -((start - stop) // room))
        return [tokens[:start] + part.tolist() + tokens[stop:] for part in parts]

    def _run(self, pieces: list[list[int]], prefix_tokens: int, settings: Settings) -> np.ndarray:
        tokens = np.array(pieces)
        if not tokens.size:  # a network cannot run on no tokens, and they have no direction
            return 0 * self._run([[0]] * len(pieces), 0, settings)
        feed = {
            port.name: _input(port, tokens, settings).astype(_TYPES.get(port.type, np.int64))
            for port in self._session.get_inputs()
        }
        own = settings.own_embedding and _OWN_EMBEDDING in self._outputs
        (states,) = self._session.run([_OWN_EMBEDDING if own else self._outputs[0]], feed)
        return states if states.ndim == 2 else settings.pooled(states, prefix_tokens)

    def embed(self, texts: list[str], prefix: str, settings: Settings) -> np.ndarray:
        """(texts, dimensions). A long text's vector is the mean of its pieces'.

        A batch has pieces of one length. Padding would waste time, and make the last digits of a
        vector depend on the other texts.
        """
        whole = [prefix, *(prefix + text for text in texts)]
        bare, *tokens = self._tokens([x.lower() for x in whole] if settings.lower_case else whole)
        opening = bare[: len(bare) - self._closing]
        by_length = defaultdict(list)
        for row, own in enumerate(tokens):
            for piece in self._pieces(own, opening, settings):
                by_length[len(piece)].append((row, piece))
        vectors: list[list[np.ndarray]] = [[] for _ in texts]
        for length, alike in sorted(by_length.items()):
            step = max(1, MOST_TOKENS // max(1, length))
            for start in range(0, len(alike), step):
                rows, pieces = zip(*alike[start : start + step], strict=True)
                found = self._run(list(pieces), len(opening) if prefix else 0, settings)
                for row, vector in zip(rows, found, strict=True):
                    vectors[row].append(vector)
        return np.array([np.mean(own, axis=0) for own in vectors], np.float32)
