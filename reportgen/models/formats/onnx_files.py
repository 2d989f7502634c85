"""ONNX graphs that keep their weights in other files."""

import posixpath
from collections.abc import Iterator, Mapping
from typing import Any

from reportgen.models.files import ModelError, damaged
from reportgen.models.safety.imports import require


def parse(data: bytes) -> Any:
    onnx = require("onnx")
    try:
        return onnx.load_model_from_string(data)
    except Exception as error:
        raise damaged(error) from error


def external_tensors(graph: Any) -> Iterator[Any]:
    """The tensors of a graph, and of those inside it, whose values lie in another file."""
    attributes = [attribute for node in graph.node for attribute in node.attribute]
    held = [tensor for attribute in attributes for tensor in (attribute.t, *attribute.tensors)]
    yield from (tensor for tensor in (*graph.initializer, *held) if tensor.external_data)
    for attribute in attributes:
        for inner in (attribute.g, *attribute.graphs):
            yield from external_tensors(inner)


def with_weights(files: Mapping[str, bytes], name: str) -> bytes:
    """The file `name` of a folder's `files`, with the weights put back in if it is an ONNX graph.

    Weights come only from `files`, so the folder's checksum covers them.
    """
    if not name.endswith(".onnx"):
        return files[name]
    proto = parse(files[name])
    for tensor in list(external_tensors(proto.graph)):
        entry = {item.key: item.value for item in tensor.external_data}
        path = posixpath.normpath(posixpath.join(posixpath.dirname(name), entry["location"]))
        if path not in files:
            raise ModelError(f"lacks {path}, which holds its weights. Copy the whole folder.")
        start = int(entry.get("offset", 0))
        stop = start + int(entry["length"]) if "length" in entry else len(files[path])
        if stop > len(files[path]):
            raise ModelError(f"has its weights in {path}, which is cut off. Copy it again.")
        tensor.raw_data = files[path][start:stop]
        tensor.ClearField("external_data")
        tensor.ClearField("data_location")
    return proto.SerializeToString()
