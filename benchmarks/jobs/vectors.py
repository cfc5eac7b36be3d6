"""The jobs of speed.py on dense vectors. They do without pandas, whose memory would count."""

import numpy as np
from common.timing import Result, in_turns, peak

import cbr

K = 5


def beside_products(batch: int) -> Result:
    """Top 5 by cosine, for 512 queries in batches of that size."""
    random = np.random.default_rng(0)
    rows, queries = (random.standard_normal((size, 384), np.float32) for size in (30_000, 512))
    for each in (rows, queries):
        each /= np.sqrt(np.einsum("ij,ij->i", each, each))[:, None]
    blocks = np.split(queries, len(queries) // batch)[:100]
    engine = cbr.Engine(cbr.CaseBase.from_table({"v": list(rows)}))

    def retrieve() -> list[list[cbr.Match]]:
        if batch == 1:
            return [engine.retrieve({"v": block[0]}, K) for block in blocks]
        return [each for block in blocks for each in engine.retrieve_many({"v": list(block)}, K)]

    found, memory = [[match.id for match in matches] for matches in retrieve()], peak()

    import faiss

    flat = faiss.IndexFlatIP(rows.shape[1])
    flat.add(rows)

    def partition() -> np.ndarray:
        return np.vstack([np.argpartition(block @ rows.T, -K)[:, -K:] for block in blocks])

    assert np.sort(found).tolist() == np.sort(partition()).tolist()
    ours, peer, theirs = in_turns(retrieve, partition, lambda: [flat.search(x, K) for x in blocks])
    return Result(
        ours / len(found), peer / len(found), memory, f"{theirs / ours:.2f}× FAISS's speed"
    )


def vectors() -> Result:
    return beside_products(512)


def one_vector() -> Result:
    return beside_products(1)
