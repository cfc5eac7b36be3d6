"""The competence graph: which cases solve which."""

import re
from typing import TYPE_CHECKING, Any

import numpy as np

from cbr import resources
from cbr.cycle.batch import check_solvable
from cbr.cycle.engine import Engine
from cbr.cycle.inner import state_of
from cbr.maintenance.auditing.witnesses import held_out_points
from cbr.maintenance.plans.reasons import agree

if TYPE_CHECKING:
    import networkx as nx

_DEFAULT_K = 25
_BYTES_PER_EDGE = 400
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def _for_graphml(outcomes: list[Any]) -> list[Any]:
    """GraphML holds numbers, booleans and text, and wants one type for an attribute."""
    types = set(map(type, outcomes))
    if types in ({int}, {float}, {bool}):
        return outcomes
    if types == {int, float}:
        return [float(outcome) for outcome in outcomes]
    return [_NOT_XML.sub("\ufffd", str(outcome)) for outcome in outcomes]


def _nodes(ids: list[Any]) -> list[Any]:
    """The ids, with an escape such as \\x0b for a character that XML cannot hold."""
    nodes, taken = list(ids), set(ids)
    for i, id in enumerate(ids):
        if isinstance(id, str) and _NOT_XML.search(id):
            nodes[i] = _NOT_XML.sub(lambda found: ascii(found[0])[1:-1], id)
            while nodes[i] in taken:
                nodes[i] += "'"
            taken.add(nodes[i])
    return nodes


def competence_graph(engine: Engine) -> "nx.DiGraph":
    """A node for each id, and an edge from a case to each other case that it solves.

    A case solves another if it is among that one's k most similar (25 where k is None), and
    neither it nor any of them as similar has a different outcome. Numbers count as the same within
    a quarter of their standard deviation.

    An edge has its `similarity`. A node has its `outcome`, its `coverage` (how many cases it
    solves), its `reachability` (how many solve it) and its competence `group`. Groups are the parts
    that edges connect, numbered from the largest. So that the graph can be written as GraphML, a
    control character in an id is spelt as an escape.

    Args:
        engine: whose active cases are the nodes.

    Returns:
        A networkx graph, which GraphML can hold.

    Raises:
        LimitError: if the edges would need too much memory.
    """
    import networkx as nx

    state = state_of(engine)
    index, ids = state.index, _nodes(state.index.cases.ids)
    check_solvable(index)
    k = min(state.model.reuse.k or _DEFAULT_K, len(index) - 1)
    job = f"The competence graph of {len(index):,} cases"
    resources.check_memory(_BYTES_PER_EDGE * k * len(index), job, "Give the engine a smaller k")
    graph = nx.DiGraph()
    for id, outcome in zip(ids, _for_graphml(index.cases.extras.values(0)), strict=True):
        graph.add_node(id, outcome=outcome)
    if k:
        positions, keys = index.nearest(held_out_points(index), k, np.arange(len(index)))
        targets = index.targets()
        same = agree(index, targets[positions], targets[:, None])
        solves = keys > np.where(same, -np.inf, keys).max(axis=1, keepdims=True)
        similarities = index.measure.similarity_of(keys)[solves].tolist()
        edges = zip(positions[solves], np.nonzero(solves)[0], similarities, strict=True)
        graph.add_weighted_edges_from(((ids[a], ids[b], s) for a, b, s in edges), "similarity")
    groups = sorted(nx.weakly_connected_components(graph), key=len, reverse=True)
    for group, members in enumerate(groups):
        for id in members:
            counts = {"coverage": graph.out_degree(id), "reachability": graph.in_degree(id)}
            graph.nodes[id].update(counts, group=group)
    return graph
