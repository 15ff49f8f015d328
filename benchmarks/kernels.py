"""Which convolution kernels an engine really runs, read from its own optimised graph."""

from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx

from edge_reid.runtime.bundle import Bundle
from edge_reid.runtime.engines import OpenVino, import_onnxruntime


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
    onnxruntime = import_onnxruntime()
    with TemporaryDirectory() as folder:
        options = onnxruntime.SessionOptions()
        options.optimized_model_filepath = str(path := Path(folder, "optimised.onnx"))
        options.log_severity_level = 3
        onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        kinds = [node.op_type for node in onnx.load(path).graph.node if "Conv" in node.op_type]
    return Counter("integer" if kind == "QLinearConv" else "float" for kind in kinds)
