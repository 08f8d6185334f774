"""TFLite graphs of several operators, with open shapes, control flow or state."""

import numpy as np

from tests.support.tflite_cases import noise
from tests.support.tflite_cases.tensors import flags, floats, ints
from tests.support.tflite_file import Subgraph, Tensor, constant

ADD, MUL = ("Add", {}), ("Mul", {})
ROW, HANDLE = floats(3), Tensor((), "resource")


def noises(*tensors, seed=0):
    draw = np.random.default_rng(seed)
    return [noise(draw, each) for each in tensors]


def flattening():
    """Return a graph that reads its open batch size as it runs, and adds each row's number."""
    graph = Subgraph(Tensor((1, 2, 2), signature=(-1, 2, 2)))
    shape = graph.apply("SHAPE", [0], ints(), ("Shape", {"outType": 2}))
    bounds = constant([0]), constant([1]), constant([1])
    batch = graph.apply(
        "STRIDED_SLICE", [shape, *bounds], ints(), ("StridedSlice", {"shrinkAxisMask": 1})
    )
    sizes = graph.apply("PACK", [batch, constant(1)], ints(), ("Pack", {"valuesCount": 2}))
    flat_shape = graph.apply("BROADCAST_ARGS", [sizes, constant([4])], ints())
    flat = graph.apply("RESHAPE", [0, flat_shape], floats())
    numbers = graph.apply("RANGE", [constant(0), batch, constant(1)], ints())
    column = graph.apply("RESHAPE", [graph.apply("CAST", [numbers], floats()), sizes], floats())
    return graph.returning(graph.apply("ADD", [flat, column], floats(), ADD), shape)


def combining(name, options, *inputs):
    graph = Subgraph(*inputs)
    return graph.returning(graph.apply(name, [0, 1], inputs[0], options))


def looping(rounds, name="WHILE", options="While"):
    """Return a loop that multiplies by weights. Its rounds are an input unless they are given."""
    carried = ints(), ROW, ints(), ROW
    condition, body, graph = Subgraph(*carried), Subgraph(*carried), Subgraph(ROW, ints())
    condition.returning(condition.apply("LESS", [0, 2], flags()))
    following = body.apply("ADD", [0, constant(1)], ints(), ADD)
    body.returning(following, body.apply("MUL", [1, 3], ROW, MUL), 2, 3)
    factors = constant([0.999, -1, 1.001], "float32")
    inputs = [constant(0), 0, 1 if rounds is None else constant(rounds), factors]
    subgraphs = options, {"condSubgraphIndex": 1, "bodySubgraphIndex": 2}
    return graph.returning(*graph.add(name, inputs, carried, subgraphs)[:2]), condition, body


def accumulating(between="RELU"):
    """Return a graph that adds its input to a variable, and the graph that initializes that."""
    graph, start = Subgraph(ROW), Subgraph()
    handle = "VAR_HANDLE", [], HANDLE, ("VarHandle", {"sharedName": "total"})
    start.add("ASSIGN_VARIABLE", [start.apply(*handle), constant([10, 20, 30], "float32")], [])
    graph.add("CALL_ONCE", [], [], ("CallOnce", {"initSubgraphIndex": 1}))
    variable = graph.apply(*handle)
    total = graph.apply("ADD", [graph.apply("READ_VARIABLE", [variable], ROW), 0], ROW, ADD)
    graph.add("ASSIGN_VARIABLE", [variable, graph.apply(between, [total], ROW)], [])
    return graph.returning(graph.apply("READ_VARIABLE", [variable], ROW)), start


def spectrum():
    """Return a graph with an FFT in its middle, which no device has, and with an open batch.

    Its last operators use a shape that its first ones compute.
    """

    def batch_of(*shape, dtype="float32"):
        return Tensor((1, *shape), dtype, signature=(-1, *shape))

    graph = Subgraph(batch_of(2, 4))
    bent = graph.apply("TANH", [0], batch_of(2, 4))
    shape = graph.apply("SHAPE", [bent], ints(3), ("Shape", {"outType": 2}))
    waves = graph.apply("RFFT2D", [bent, constant([2, 4])], batch_of(2, 3, dtype="complex64"))
    heights = graph.apply("COMPLEX_ABS", [waves], batch_of(2, 3))
    sizes = graph.apply("GATHER", [shape, constant([0, 1])], ints(2), ("Gather", {}))
    sizes = graph.apply("MUL", [sizes, constant([1, 3])], ints(2), MUL)
    return graph.returning(graph.apply("RESHAPE", [heights, sizes], batch_of(6)))
