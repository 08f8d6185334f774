"""Converts one operator of a `Graph`, with the native mapping in sl/tflite."""

from collections.abc import Callable

from nnsl.importers.tflite.graph import Node

Converter = Callable[[Node], None]


def convert(node: Node) -> None:
    """Add the NNAPI operations for one operator to the model, or raise why there are none."""
    node.graph.convert(node.origin.position)
