"""The precision that really runs, read from an engine's own optimised graph."""

from collections import Counter

from edge_reid.export.graphs import load_optimised
from edge_reid.runtime.choice import Choice
from edge_reid.runtime.engines import Engine, OpenVino

_NAMES = {"u8": "int8", "i8": "int8", "f32": "fp32", "f16": "fp16"}


def convolutions(choice: Choice, engine: Engine, shape: tuple[int, ...]) -> Counter[str]:
    """How many run in each precision. TensorRT and CUDA do not tell, nor does every device."""
    if isinstance(engine, OpenVino):
        try:
            graph = engine.request(shape).get_compiled_model().get_runtime_model()
        except RuntimeError:
            return Counter()
        layers = [operation.get_rt_info() for operation in graph.get_ops()]
        kinds = (
            layer["runtimePrecision"].astype(str)
            for layer in layers
            if "layerType" in layer and "convolution" in layer["layerType"].astype(str).lower()
        )
        return Counter(_NAMES.get(kind.lower(), kind) for kind in kinds)
    if engine.name != "onnxruntime":
        return Counter()
    nodes = load_optimised(choice.path, "ORT_ENABLE_ALL").graph.node
    return Counter(
        "int8" if node.op_type == "QLinearConv" else "fp32"
        for node in nodes
        if "Conv" in node.op_type
    )
