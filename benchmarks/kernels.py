"""Which convolution kernels an engine really runs, read from its own optimised graph."""

from collections import Counter

from edge_reid.export.graphs import load_optimised
from edge_reid.runtime.bundle import Bundle
from edge_reid.runtime.engines import OpenVino


def convolution_kernels(bundle: Bundle, engine: str, precision: str) -> Counter[str]:
    """How many are "integer", and how many "float"."""
    graph, manifest = bundle.graph(precision, engine), bundle.manifest
    if engine == "openvino":
        request = OpenVino(graph, 1).request((1, manifest.height, manifest.width, 3))
        layers = [
            op.get_rt_info() for op in request.get_compiled_model().get_runtime_model().get_ops()
        ]
        return Counter(
            "integer" if layer["runtimePrecision"].astype(str) in ("u8", "i8") else "float"
            for layer in layers
            if "Convolution" in layer["layerType"].astype(str)
        )
    nodes = load_optimised(graph, "ORT_ENABLE_ALL").graph.node
    kinds = [node.op_type for node in nodes if "Conv" in node.op_type]
    return Counter("integer" if kind == "QLinearConv" else "float" for kind in kinds)
