"""What calibration and quantisation both need to know of a float ONNX graph."""

from pathlib import Path
from tempfile import TemporaryDirectory

import onnx

from edge_reid.runtime.engines import import_onnxruntime

WEIGHTED = ("Conv", "Gemm", "MatMul")
ACTIVATIONS = ("Relu", "Clip")
QUANTISED = (*WEIGHTED, *ACTIVATIONS, "Add", "Resize", "MaxPool")
_PER_CHANNEL_OPSET = 13


def load_folded(graph: Path) -> onnx.ModelProto:
    """The graph with its batch norms folded. Without this, Q/DQ pairs would stay unfused."""
    model = load_optimised(graph, "ORT_ENABLE_BASIC")
    opset = next(each.version for each in model.opset_import if each.domain in ("", "ai.onnx"))
    if opset < _PER_CHANNEL_OPSET:
        model = onnx.version_converter.convert_version(model, _PER_CHANNEL_OPSET)
    stored, used = {tensor.name: tensor for tensor in model.graph.initializer}, set()
    for number, node in enumerate(model.graph.node):
        node.name = node.name or f"node {number}"
        for place, name in enumerate(node.input if node.op_type in WEIGHTED else ()):
            if name in stored and name in used:  # layers that share weights round them apart
                (own := model.graph.initializer.add()).CopyFrom(stored[name])
                own.name = node.input[place] = f"{name} of {node.name}"
            used.add(name)
    return model


def load_optimised(graph: Path, level: str) -> onnx.ModelProto:
    """The graph as ONNX Runtime rewrites it at one of its optimisation levels."""
    onnxruntime = import_onnxruntime()
    with TemporaryDirectory() as folder:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
        options.optimized_model_filepath = str(path := Path(folder, "optimised.onnx"))
        options.log_severity_level = 3  # or it warns that the file suits only this CPU
        onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        return onnx.load(path)


def body(model: onnx.ModelProto) -> list[onnx.NodeProto]:
    """The nodes that may run on integers. Normalisation and a detector's heads stay in float."""
    nodes = model.graph.node
    after_weights, before_weights = set[str](), set[str]()
    for node in nodes:
        if node.op_type in WEIGHTED or (node.op_type != "Shape" and after_weights & {*node.input}):
            after_weights |= {*node.output}
    for node in reversed(nodes):
        if node.op_type in WEIGHTED or before_weights & {*node.output}:
            before_weights |= {*node.input}
    inner = after_weights & before_weights
    return [
        node
        for node in nodes
        if node.op_type in QUANTISED and (node.output[0] in inner or node.op_type == "Gemm")
    ]


def tensors(node: onnx.NodeProto) -> set[str]:
    """The activations that a node of the body reads and writes."""
    return {*node.input[: 2 if node.op_type == "Add" else 1], node.output[0]}
