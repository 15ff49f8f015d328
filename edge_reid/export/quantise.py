"""The one quantiser: static Q/DQ ONNX, with per-channel weights and unsigned activations."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx

from edge_reid.arrays import Array
from edge_reid.export.targets import Ranges, Target
from edge_reid.runtime.engines import OnnxRuntime, import_onnxruntime

_WEIGHTED = ("Conv", "Gemm", "MatMul")
_QUANTISED = (*_WEIGHTED, "Add", "Relu", "Clip", "Resize", "MaxPool")
_KEPT_VALUES = 400  # of each tensor, from each picture
_SHRINKS = np.linspace(0.3, 1, 15)


def record_ranges(graph: Path, batches: Iterable[Array]) -> Ranges:
    """For each activation, the range that rounds and clips it with the least squared error."""
    with _folded(graph) as path:
        model = onnx.load(path)
    constants = {tensor.name for tensor in model.graph.initializer}
    names = sorted(
        {name for node in _integer_nodes(model) for name in (*node.input, *node.output) if name}
        - constants
    )
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    session, random = OnnxRuntime(model.SerializeToString(), 1).session, np.random.default_rng(0)
    samples, peaks, sizes = defaultdict(list), defaultdict(list), {}
    for batch in batches:
        tensors = session.run(names, {model.graph.input[0].name: batch})
        for name, tensor in zip(names, tensors, strict=True):
            if tensor.dtype == np.float32:
                values = tensor.ravel()
                samples[name].append(values[random.integers(0, len(values), _KEPT_VALUES)])
                peaks[name].append([values.min(), values.max()])
                sizes[name] = len(values)
    return {
        name: _best_range(np.array(samples[name]), np.array(peaks[name]), sizes[name])
        for name in samples
    }


def quantise(graph: Path, ranges: Ranges, target: Target, example: Array, out: Path) -> None:
    import_onnxruntime()
    from onnxruntime import quantization

    with _folded(graph) as path, _quiet():
        model = onnx.load(path)
        feeds = iter([{model.graph.input[0].name: example}])

        class Example(quantization.CalibrationDataReader):  # type: ignore[misc]
            """The library insists on data, though `ranges` replace all that it measures."""

            def get_next(self) -> dict[str, Array] | None:
                return next(feeds, None)

        quantization.quantize_static(
            path,
            out,
            Example(),
            op_types_to_quantize=list(_QUANTISED),
            nodes_to_quantize=[node.name for node in _integer_nodes(model)],
            per_channel=True,
            reduce_range=target.weight_bits == 7,
            activation_type=quantization.QuantType.QUInt8,
            extra_options={
                "OpTypesToExcludeOutputQuantization": ["Gemm", "MatMul"],
                "TensorQuantOverrides": {
                    name: [{"rmin": np.float32(low), "rmax": np.float32(high)}]
                    for name, (low, high) in _before_activations(model, ranges).items()
                },
            },
        )


def _integer_nodes(model: onnx.ModelProto) -> list[onnx.NodeProto]:
    """The body of a network. Normalisation and a detector's heads stay in float."""
    nodes = model.graph.node
    after_weights, before_weights = set[str](), set[str]()
    for node in nodes:
        if node.op_type in _WEIGHTED or (node.op_type != "Shape" and after_weights & {*node.input}):
            after_weights |= {*node.output}
    for node in reversed(nodes):
        if node.op_type in _WEIGHTED or before_weights & {*node.output}:
            before_weights |= {*node.input}
    body = after_weights & before_weights
    return [
        node
        for node in nodes
        if node.op_type in _QUANTISED and (node.output[0] in body or node.op_type == "Gemm")
    ]


def _before_activations(model: onnx.ModelProto, ranges: Ranges) -> Ranges:
    """A ReLU's input gets its output's range, so that the engines can fuse the two layers."""
    fused = {
        node.input[0]: ranges[node.output[0]]
        for node in model.graph.node
        if node.op_type in ("Relu", "Clip") and node.output[0] in ranges
    }
    return ranges | fused


def _best_range(samples: Array, peaks: Array, size: int) -> tuple[float, float]:
    """Each picture's extremes count too: a sample of its `size` values would miss them."""
    values = np.concatenate([samples.ravel(), peaks.ravel()])
    weights = np.repeat([size / samples.shape[1], 1], [samples.size, peaks.size])[values != 0]
    values, ends = values[values != 0], np.array([min(values.min(), 0), max(values.max(), 1e-6)])

    def error(shrink: float) -> float:
        low, high = ends * shrink
        rounding = ((high - low) / 255) ** 2 / 12
        return float(weights @ np.maximum((values - values.clip(low, high)) ** 2, rounding))

    low, high = ends * min(_SHRINKS, key=error)
    return float(f"{low:.5g}"), float(f"{high:.5g}")


@contextmanager
def _folded(graph: Path) -> Iterator[Path]:
    """The graph with its batch norms folded. Without this, Q/DQ pairs would stay unfused."""
    onnxruntime = import_onnxruntime()
    with TemporaryDirectory() as folder:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(path := Path(folder, "folded.onnx"))
        onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        yield path


@contextmanager
def _quiet() -> Iterator[None]:
    """The library logs advice to fold the graph, which is done."""
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)
