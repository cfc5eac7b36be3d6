"""Categories that are the nodes of a hierarchy."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from cbr import limits
from cbr.errors import InputError, LimitError, check_choice, shown, unknown, warn
from cbr.readers.measures import read_taxonomy
from cbr.similarity.local.base import Local, as_label

_KEYS = ("name", "children")


def _node(name: Any) -> str:
    if name is None or isinstance(name, Mapping | list):
        raise InputError(f"A node of a taxonomy must be a name, not {shown(name)}.")
    return as_label(name)


def _edges(tree: Any) -> Iterator[tuple[str | None, str]]:
    """(parent, child) from nested mappings and lists. A root's parent is None."""
    pending: list[tuple[str | None, Any]] = [(None, tree)]
    # YAML's aliases can make one list the children of many nodes, or of itself.
    for _ in range(limits.TAXONOMY_ENTRIES):
        if not pending:
            return
        parent, entry = pending.pop()
        if isinstance(entry, Mapping) and "name" in entry and "children" in entry:
            entry = {_node(entry["name"]): entry["children"]}
        elif isinstance(entry, Mapping) and isinstance(entry.get("name"), str | int | float):
            for key, value in entry.items():
                if isinstance(value, Mapping | list):
                    raise InputError(f"Node {shown(entry['name'])}: {unknown('key', key, _KEYS)}")
            entry = entry["name"]
        if isinstance(entry, Mapping):
            for name, children in entry.items():
                yield parent, _node(name)
                pending.append((_node(name), children))
        elif isinstance(entry, list | tuple):
            for child in reversed(entry):
                if not isinstance(child, list | tuple):
                    pending.append((parent, child))
                elif parent is None and len(child) == 2:
                    pending.append((None, {_node(child[0]): _node(child[1])}))
                else:
                    raise InputError(
                        f"{shown(child)} is neither a node nor a [parent, child] pair."
                    )
        elif entry is not None:
            yield parent, _node(entry)
        if len(pending) > limits.TAXONOMY_ENTRIES:
            break
    raise LimitError(f"The taxonomy is past the limit of {limits.TAXONOMY_ENTRIES:,} entries.")


def _graph(tree: Any) -> Any:
    import networkx as nx

    graph = nx.DiGraph()
    if isinstance(tree, nx.Graph):
        if not tree.is_directed():
            raise InputError(
                "A taxonomy's edges must point from parent to child. Direct the graph first, as "
                "with networkx.bfs_tree(graph, root)."
            )
        graph.add_nodes_from(map(_node, tree))
        graph.add_edges_from((_node(parent), _node(child)) for parent, child in tree.edges())
    elif isinstance(tree, Mapping | list | tuple):
        for parent, child in _edges(tree):
            graph.add_node(child) if parent is None else graph.add_edge(parent, child)
    else:
        raise InputError(
            f"A taxonomy is a graph, nested mappings or a list of edges, not {shown(tree)}. "
            "Read a file with Taxonomy.read(path)."
        )
    if not graph:
        raise InputError("The taxonomy is empty.")
    if not nx.is_directed_acyclic_graph(graph):
        node = next(min(each) for each in nx.simple_cycles(graph))
        raise InputError(f"{shown(node)} is its own ancestor in the taxonomy.")
    return graph


class Taxonomy(Local):
    """Nearness in a hierarchy, by "wu-palmer" or by "path" length.

    `tree` is a networkx DiGraph from parents to children, nested mappings and lists, or a list of
    [parent, child] pairs. With n edges between two nodes by way of a common ancestor, whose depth
    is h (a root's is 1), Wu-Palmer is 2h / (2h + n) and path is 1 / (1 + n). The best ancestor
    counts. A value that is not a node is like nothing but itself, and is warned of.

    Args:
        tree: the hierarchy.
        method: "wu-palmer" or "path".

    Raises:
        InputError: if the tree is malformed or has a cycle.

    >>> trees = Taxonomy({"tree": {"conifer": ["fir", "pine"], "broadleaf": ["oak"]}})
    >>> round(trees("fir", "pine"), 2), round(trees("fir", "oak"), 2)
    (0.67, 0.33)
    """

    def __init__(self, tree: Any, *, method: str = "wu-palmer") -> None:
        import networkx as nx

        check_choice("method", method, ("wu-palmer", "path"))
        self.method = method
        graph = _graph(tree)
        self._parents = {node: list(graph.predecessors(node)) for node in graph}
        # The longest way from a root, so that a node is always deeper than its parents.
        generations = enumerate(nx.topological_generations(graph), 1)
        self._depths = {node: depth for depth, nodes in generations for node in nodes}

    @classmethod
    def read(cls, path: str | os.PathLike[str], *, method: str = "wu-palmer") -> Self:
        """From a YAML or JSON file of nested mappings, or of nodes with `name` and `children`.

        Args:
            path: the file.
            method: "wu-palmer" or "path".

        Returns:
            The measure.

        Raises:
            InputError: if the file cannot be read, or holds no hierarchy.
        """
        check_choice("method", method, ("wu-palmer", "path"))
        tree = read_taxonomy(Path(path))
        try:
            return cls(tree, method=method)
        except InputError as error:
            raise type(error)(f"{path}: {error}") from None

    def get_args(self) -> dict[str, Any]:
        tree: list[Any] = [node for node, parents in self._parents.items() if not parents]
        tree += [[parent, node] for node, parents in self._parents.items() for parent in parents]
        return {"tree": tree, "method": self.method}

    def __repr__(self) -> str:
        return f"Taxonomy(<{len(self._parents)} nodes>, method={self.method!r})"

    def check(self, value: Any) -> None:
        if as_label(value) not in self._parents:
            problem = unknown("node of the taxonomy", value, self._parents)
            warn(f"{problem} It is taken to be like no other value.")

    def _ancestors(self, node: str) -> dict[str, int]:
        """The fewest edges up to each, the node itself included."""
        edges, queue = {node: 0}, [node]
        for child in queue:
            for parent in self._parents.get(child, ()):
                if parent not in edges:
                    edges[parent] = edges[child] + 1
                    queue.append(parent)
        return edges

    def _batch(self, query_value: Any, values: Sequence[Any]) -> np.ndarray:
        above = self._ancestors(as_label(query_value))
        scores = np.zeros(len(values))
        for i, value in enumerate(values):
            for ancestor, edges in self._ancestors(as_label(value)).items():
                if ancestor in above:
                    h = 1 if self.method == "path" else 2 * self._depths.get(ancestor, 1)
                    scores[i] = max(scores[i], h / (h + edges + above[ancestor]))
        return scores
