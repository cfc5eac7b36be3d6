"""Check the plugin's vectors against those of sentence-transformers.

The two need different releases of tokenizers, so each step runs in an environment of its own:

    python compare.py export FOLDER    # needs sentence-transformers, onnx and onnxscript
    python compare.py check FOLDER     # needs this plugin
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np

TEXTS = [
    "The printer eats paper",
    "  I forgot my PASSWORD!\n",
    "Der Bildschirm bleibt dunkel, obwohl er läuft.",
    "打印机卡纸了 🙂",
    "?",
    "The router drops the line each night. " * 12,
]
PROMPTS = {"query": "query: ", "document": "passage: "}
# By folder: the model, and a pooling and prompts in place of its own.
MODELS: dict[str, tuple[str, dict[str, Any] | None, dict[str, str] | None]] = {
    "minilm": ("sentence-transformers/all-MiniLM-L6-v2", None, None),
    "mpnet": ("sentence-transformers/all-mpnet-base-v2", None, None),
    "e5": ("intfloat/e5-small-v2", None, PROMPTS),
    "e5-joined": (
        "intfloat/e5-small-v2",
        {"pooling_mode": ("cls", "max", "mean_sqrt_len_tokens"), "include_prompt": False},
        PROMPTS,
    ),
    "gpt2-last": ("distilbert/distilgpt2", {"pooling_mode": "lasttoken"}, None),
    "gpt2-weighted": (
        "distilbert/distilgpt2",
        {"pooling_mode": "weightedmean", "include_prompt": False},
        PROMPTS,
    ),
}
# Some hundred times the rounding of one 32-bit float, for a coordinate of a unit vector.
TOLERANCE = 1e-5


def export(root: Path) -> None:
    """Write each model as ONNX with external weights, and the vectors that it should give."""
    import torch
    from sentence_transformers import SentenceTransformer

    class Tokens(torch.nn.Module):
        def __init__(self, model: Any) -> None:
            super().__init__()
            self.model = model

        def forward(self, input_ids: Any, attention_mask: Any, position_ids: Any = None) -> Any:
            return self.model(
                input_ids=input_ids, attention_mask=attention_mask, position_ids=position_ids
            )[0]

    for folder, (name, pooling, prompts) in MODELS.items():
        model = SentenceTransformer(name, prompts=prompts, device="cpu")
        if pooling:
            model[1] = type(model[1])(model[1].embedding_dimension, **pooling)
        network = model[0].auto_model
        tokens = torch.ones((2, 5), dtype=torch.int64)
        inputs = {"input_ids": tokens, "attention_mask": tokens.clone()}
        if network.config.model_type == "gpt2":
            network.config.use_cache = False
            model.tokenizer.pad_token = model.tokenizer.eos_token
            inputs["position_ids"] = tokens.cumsum(1) - 1
        model.save(str(root / folder), create_model_card=False)
        np.save(
            root / folder / "wanted.npy", [model.encode_query(TEXTS), model.encode_document(TEXTS)]
        )
        shapes = {each: {0: "texts", 1: "tokens"} for each in inputs}
        path = root / folder / "model.onnx"
        torch.onnx.export(
            Tokens(network).eval(), f=path, kwargs=inputs, dynamic_shapes=shapes, verbose=False
        )


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def check(root: Path) -> None:
    """Print the greatest difference in a coordinate of the unit vectors. Fail if it is large."""
    from cbr_embeddings import SentenceEmbeddings

    measures = [(folder, SentenceEmbeddings(str(root / folder))) for folder in MODELS]
    differences = []
    for folder, measure in [("minilm", SentenceEmbeddings()), *measures]:
        rows = measure.embed(TEXTS)
        found = np.array(np.hsplit(rows, 2) if measure.paired else [rows, rows])
        wanted = np.load(root / folder / "wanted.npy")
        # sentence-transformers gives zeros if it takes a text's only token for the prompt's.
        known = wanted.any(axis=2)
        found = unit(found[known])
        wanted = unit(wanted[known])
        differences.append(np.abs(found - wanted).max())
        print(f"{differences[-1]:.1e}  {known.sum()} vectors  {measure.model}")
    if not np.max(differences) < TOLERANCE:
        sys.exit("The vectors differ.")


if __name__ == "__main__":
    {"export": export, "check": check}[sys.argv[1]](Path(sys.argv[2]).resolve())
