"""How a model wants its texts prepared and its tokens pooled, as sentence-transformers says it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from cbr.errors import InputError, check_choice
from cbr_embeddings.files import Files

# (texts, dimensions) from the states (texts, tokens, dimensions) and the tokens' places, from 1.
# The vectors of several poolings are joined in this order.
POOLINGS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "cls": lambda states, _: states[:, 0],
    "max": lambda states, _: states.max(axis=1),
    "mean": lambda states, _: states.mean(axis=1),
    "mean_sqrt_len_tokens": lambda states, places: states.sum(axis=1) / np.sqrt(len(places)),
    "weightedmean": lambda states, places: np.average(states, axis=1, weights=places),
    "lasttoken": lambda states, _: states[:, -1],
}
# Most published models have a flag for each pooling, in place of `pooling_mode`.
_FLAGS = (
    "cls_token",
    "max_tokens",
    "mean_tokens",
    "mean_sqrt_len_tokens",
    "weightedmean_tokens",
    "lasttoken",
)
# What all-MiniLM-L6-v2 was trained for. Its ONNX export does not say.
_USUAL_TOKENS = 256
# Attention takes memory by the square of the length, so a model's own limit may be too much.
MOST_TOKENS = 2048


def _poolings(config: dict[str, Any]) -> list[str]:
    flagged = [
        name
        for name, flag in zip(POOLINGS, _FLAGS, strict=True)
        if config.get(f"pooling_mode_{flag}")
    ]
    modes = config.get("pooling_mode") or flagged or "mean"
    return [modes] if isinstance(modes, str) else list(modes)


def _prefixes(config: dict[str, Any]) -> tuple[str, str]:
    """Those of a query and of a case."""
    prompts = config.get("prompts") or {}
    default = prompts.get(config.get("default_prompt_name")) or ""
    passages = (prompts.get(name) for name in ("document", "passage", "corpus"))
    return prompts.get("query") or default, next(filter(None, passages), default)


@dataclass(frozen=True)
class Settings:
    """All that decides a text's vector, besides the network and the tokenizer.

    Attributes:
        poolings: their vectors are joined. Empty if layers follow the pooling, so that only the
            network's own sentence embedding will do.
        own_embedding: whether the network's sentence embedding, if it has one, comes first.
        pool_prefix: whether the tokens of the prefix are pooled with the others.
        first_release: the vectors are those of cbr-embeddings 0.1, whose queries must be embedded
            as they were: a long text is cut, and all tokens have the position 0.
    """

    poolings: list[str]
    max_tokens: int
    prefix: str
    query_prefix: str
    own_embedding: bool = False
    pool_prefix: bool = True
    lower_case: bool = False
    first_release: bool = False

    def __post_init__(self) -> None:
        for pooling in self.poolings:
            check_choice("pooling", pooling, tuple(POOLINGS))

    @classmethod
    def read(
        cls,
        files: Files,
        *,
        pooling: str | None,
        max_tokens: int | None,
        prefix: str | None,
        query_prefix: str | None,
    ) -> Self:
        """The model's own settings, but for those that are given."""
        modules = {x["type"].split(".")[-1]: x["path"] for x in files.settings("modules.json")}
        layers = modules.keys() - {"Transformer", "Pooling", "Normalize"}
        pooler = files.settings(f"{modules.get('Pooling', '1_Pooling')}/config.json")
        pool_prefix = pooler.get("include_prompt", True)
        transformer = files.settings("sentence_bert_config.json")
        # Only sentence-transformers makes the tokenizer's limit the length that it trained for.
        tokenizer = files.settings("tokenizer_config.json") if modules else {}
        longest = transformer.get("max_seq_length") or tokenizer.get("model_max_length")
        prefixes = _prefixes(files.settings("config_sentence_transformers.json"))
        asked, stored = prefixes if prefix is None else (prefix, prefix)
        return cls(
            poolings=[pooling] if pooling else [] if layers else _poolings(pooler),
            max_tokens=max_tokens or int(min(longest or _USUAL_TOKENS, MOST_TOKENS)),
            prefix=stored,
            query_prefix=asked if query_prefix is None else query_prefix,
            own_embedding=pooling is None and pool_prefix,
            pool_prefix=pool_prefix,
            lower_case=bool(transformer.get("do_lower_case")),
        )

    @classmethod
    def of_first_release(
        cls, files: Files, pooling: str | None, max_tokens: int | None, prefix: str | None
    ) -> Self:
        """Those that a model file implies if it holds none."""
        first = files.settings("1_Pooling/config.json").get("pooling_mode_cls_token")
        poolings = [pooling or ("cls" if first else "mean")]
        return cls(
            poolings, max_tokens or _USUAL_TOKENS, prefix or "", prefix or "", first_release=True
        )

    def pooled(self, states: np.ndarray, prefix_tokens: int) -> np.ndarray:
        """(texts, dimensions) from (texts, tokens, dimensions)."""
        if not self.poolings:
            raise InputError(
                "The model has layers after its pooling, and its ONNX file lacks them. Export the "
                "whole model, with the output sentence_embedding."
            )
        length = states.shape[1]
        first = 0 if self.pool_prefix else min(prefix_tokens, length - 1)
        places = np.arange(first, length) + 1
        return np.hstack([POOLINGS[name](states[:, first:], places) for name in self.poolings])
