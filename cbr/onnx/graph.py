"""Writes ONNX nodes from Python expressions: `g.Sqrt(x * x + 1.0)` adds three of them."""

import itertools
from collections.abc import Callable, Collection, Sequence
from functools import partial, partialmethod
from typing import Any

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from cbr.errors import LimitError

DOUBLE, INT64, STRING = TensorProto.DOUBLE, TensorProto.INT64, TensorProto.STRING
# Protocol buffers hold less than 2 GiB, and the nodes need some of that.
_MOST_BYTES = 2_000_000_000
# Constants up to this size are copied into each subgraph, where shape inference can read them.
_SMALL = 8


class Value:
    """A tensor of a graph. The other operand may be an array, or a number: 1.0 is a double."""

    __array_ufunc__ = None  # so that `array * value` comes here

    def __init__(self, graph: "Graph", name: str) -> None:
        self.graph = graph
        self.name = name

    def _apply(self, operator: str, *others: Any) -> "Value":
        return self.graph.node(operator, self, *others)

    def _reflect(self, operator: str, other: Any) -> "Value":
        return self.graph.node(operator, other, self)

    __add__ = __radd__ = partialmethod(_apply, "Add")
    __mul__ = __rmul__ = partialmethod(_apply, "Mul")
    __sub__ = partialmethod(_apply, "Sub")
    __rsub__ = partialmethod(_reflect, "Sub")
    __truediv__ = partialmethod(_apply, "Div")
    __rtruediv__ = partialmethod(_reflect, "Div")
    __matmul__ = partialmethod(_apply, "MatMul")
    __rmatmul__ = partialmethod(_reflect, "MatMul")
    __pow__ = partialmethod(_apply, "Pow")
    __neg__ = partialmethod(_apply, "Neg")
    __lt__ = partialmethod(_apply, "Less")
    __le__ = partialmethod(_apply, "LessOrEqual")
    __gt__ = partialmethod(_apply, "Greater")
    __ge__ = partialmethod(_apply, "GreaterOrEqual")
    __and__ = partialmethod(_apply, "And")
    __or__ = partialmethod(_apply, "Or")
    __invert__ = partialmethod(_apply, "Not")

    def __getitem__(self, at: Any) -> "Value":
        """Along the first axis."""
        if isinstance(at, slice):
            return self._apply("Slice", [at.start or 0], [at.stop])
        return self._apply("Gather", at)

    def double(self) -> "Value":
        return self.graph.Cast(self, to=DOUBLE)

    def integer(self) -> "Value":
        return self.graph.Cast(self, to=INT64)

    def reshape(self, *shape: int) -> "Value":
        return self._apply("Reshape", np.array(shape, np.int64))

    def _reduce(self, operator: str, axis: int | None = None, keep: bool = False) -> "Value":
        axes = [] if axis is None else [[axis]]
        return self.graph.node(operator, self, *axes, keepdims=int(keep))

    sum = partialmethod(_reduce, "ReduceSum")
    sum_of_squares = partialmethod(_reduce, "ReduceSumSquare")
    max = partialmethod(_reduce, "ReduceMax")
    min = partialmethod(_reduce, "ReduceMin")

    def any(self) -> "Value":
        return self.double().sum() > 0.0

    def all(self) -> "Value":
        return ~(~self).any()

    def argmax(self) -> "Value":
        """Of a vector. Of equal ones, the first."""
        return self.graph.ArgMax(self, keepdims=0)


class _Scope:
    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: dict[object, TensorProto] = {}


def typed(name: str, element: int, shape: Sequence[int | str | None]) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, element, shape)


class Graph:
    """Each operator is a method, by its ONNX name. `taken` has the inputs' and outputs' names."""

    def __init__(self, taken: Collection[str]) -> None:
        self._names = (name for i in itertools.count() if (name := f"_{i}") not in taken)
        self._scopes = [_Scope()]
        self._bytes = 0

    def __getattr__(self, operator: str) -> Callable[..., Any]:
        if not operator[0].isupper():
            raise AttributeError(operator)
        return partial(self.node, operator)

    def node(self, operator: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> Any:
        """The output, or a list if there are several."""
        names = ["" if each is None else self.value(each).name for each in inputs]
        results = [self._fresh() for _ in range(outputs)]
        made = helper.make_node(operator, names, [each.name for each in results], **attributes)
        self._scopes[-1].nodes.append(made)
        return results[0] if outputs == 1 else results

    def _fresh(self) -> Value:
        return Value(self, next(self._names))

    def value(self, given: Any) -> Value:
        """A value as it is, and anything else as a constant. A large one is stored once."""
        if isinstance(given, Value):
            return given
        array = np.asarray(given)
        content = tuple(array.flat) if array.dtype == object else array.tobytes()
        key = (array.dtype, array.shape, content)
        constants = self._scopes[-1 if array.size <= _SMALL else 0].constants
        if key not in constants:
            self._bytes += array.nbytes
            if self._bytes > _MOST_BYTES:
                raise LimitError("An ONNX file holds at most 2 GB. Fit with a lower max_cases.")
            constants[key] = numpy_helper.from_array(array, next(self._names))
        return Value(self, constants[key].name)

    def rounded(self, values: Value, *, halves_up: bool = False) -> Value:
        """To 40 bits, as kernels/rounding.py does, by Veltkamp's splitting.

        That sends an exact half either way. `halves_up` costs more, and is for values from 0 up
        that are the engine's to the last bit.
        """
        spread = values * (2.0**13 + 1)
        nearest = spread - (spread - values)
        if not halves_up:
            return nearest
        mirrored = values + (values - nearest)
        return self.Where(
            self.Equal(self.rounded(mirrored), mirrored), self.Max(nearest, mirrored), nearest
        )

    def failing(self, faults: Value, messages: Sequence[str]) -> Value:
        """0, unless one of the faults holds. Then the run stops, and its error has that message.

        ONNX has no assertion. A runtime does refuse an index out of range, and names the node.
        """
        indices = faults.integer().reshape(-1)
        checks = [self.Gather([0.0], indices[i], name=text) for i, text in enumerate(messages)]
        return self.Sum(*checks)

    # Control flow. A body is a function that adds its nodes when it is called.

    def _subgraph(
        self,
        body: Callable[..., Sequence[Any]],
        inputs: Sequence[tuple[int, Sequence[int | None]]] = (),
        outputs: Sequence[tuple[int, Sequence[int | None]]] = (),
    ) -> GraphProto:
        self._scopes.append(scope := _Scope())
        arguments = [self._fresh() for _ in inputs]
        results = list(map(self.value, body(*arguments)))
        made = {name for node in scope.nodes for name in node.output}
        names: list[str] = []
        for each in results:
            own = each.name in made and each.name not in names
            names.append(each.name if own else self.Identity(each).name)
        self._scopes.pop()
        return helper.make_graph(
            scope.nodes,
            next(self._names),
            [typed(each.name, *kind) for each, kind in zip(arguments, inputs, strict=True)],
            [typed(name, *kind) for name, kind in zip(names, outputs, strict=True)]
            if outputs
            else [ValueInfoProto(name=name) for name in names],
            list(scope.constants.values()),
        )

    def branch(
        self,
        condition: Value,
        then: Callable[[], Sequence[Any]],
        otherwise: Callable[[], Sequence[Any]],
    ) -> list[Value]:
        """The results of one of two bodies. The other is not run."""
        first = self._subgraph(then)
        second = self._subgraph(otherwise)
        count = len(first.output)
        found = self.If(condition, outputs=count, then_branch=first, else_branch=second)
        return [found] if count == 1 else found

    def each(
        self,
        count: Value,
        body: Callable[[Value], Sequence[Any]],
        outputs: Sequence[tuple[int, Sequence[int]]],
    ) -> list[Value]:
        """The results of body(0), body(1) ..., stacked. `outputs` has their types and shapes."""
        flag = (TensorProto.BOOL, ())
        graph = self._subgraph(lambda i, go: [go, *body(i)], [(INT64, ()), flag], [flag, *outputs])
        found = self.Loop(count, None, outputs=len(outputs), body=graph)
        return [found] if len(outputs) == 1 else found

    def repeat(
        self, count: Value, step: Callable[[Value, Value], Value], start: Value, rank: int
    ) -> Value:
        """`start`, which is of doubles, after `count` calls of step(i, state)."""
        kinds = [(TensorProto.BOOL, ()), (DOUBLE, [None] * rank)]
        graph = self._subgraph(lambda i, go, x: [go, step(i, x)], [(INT64, ()), *kinds], kinds)
        return self.Loop(count, None, start, body=graph)

    def finished(
        self, inputs: Sequence[ValueInfoProto], outputs: Sequence[tuple[Value, ValueInfoProto]]
    ) -> GraphProto:
        """The whole graph. No node may read an output."""
        (scope,) = self._scopes
        names = {value.name: info.name for value, info in outputs}
        for node in scope.nodes:
            node.output[:] = [names.get(name, name) for name in node.output]
        infos = [info for _, info in outputs]
        return helper.make_graph(scope.nodes, "cbr", inputs, infos, list(scope.constants.values()))
