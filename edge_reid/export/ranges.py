"""Calibration: the range of each activation, and which are better left in float."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from copy import deepcopy
from pathlib import Path

import msgspec
import numpy as np
import onnx
from onnx import helper, numpy_helper

from edge_reid.arrays import Array
from edge_reid.errors import EdgeReidError
from edge_reid.export.graphs import ACTIVATIONS, body, load_folded, tensors
from edge_reid.images import Modality
from edge_reid.runtime.engines import OnnxRuntime
from edge_reid.shipped import CALIBRATION

RANGES = "ranges.json"  # in a bundle

Ranges = dict[str, tuple[float, float]]  # lowest and highest value, by tensor
Agreement = Callable[[list[Array], list[Array]], float]

_KEPT_VALUES = 400  # of each tensor, from each picture
_SHRINKS = np.linspace(0.3, 1, 15)
_TRIAL_PIXELS = 300_000  # of the pictures on which each tensor's rounding is tried
_MOST_LOSS = 0.002  # of agreement, that rounding one tensor may cost
_MOST_IN_FLOAT = 4  # tensors, for that reason alone


class Calibration(msgspec.Struct, frozen=True):
    """Of one float graph. It serves every target."""

    ranges: Ranges  # the tensor whose rounding costs most comes first
    inner: Ranges  # of those that an activation overwrites, which are never rounded
    fewest_in_float: int

    def without(self, in_float: int) -> Ranges:
        """The ranges, less those of the most sensitive tensors, which thereby stay in float."""
        kept = list(self.ranges)[max(in_float, self.fewest_in_float) :]
        return self.inner | {name: self.ranges[name] for name in kept}


class Recorded(msgspec.Struct, frozen=True):
    """All that is needed to quantise a model again with no pictures."""

    model_id: str
    streams: dict[Modality, Calibration]
    in_float: dict[str, int]  # how many tensors each target needed there


def recorded_ranges(model_id: str, bundle: Path) -> Recorded | None:
    """From the model's bundle or, for a shipped one, from `calibration/`."""
    for path in (*bundle.glob(RANGES), *CALIBRATION.glob("*.json")):
        try:
            recorded = msgspec.json.decode(path.read_bytes(), type=Recorded)
        except msgspec.DecodeError as error:
            raise EdgeReidError(f"{path}: {error}; give --data to calibrate again") from error
        if recorded.model_id == model_id:
            return recorded
    return None


def calibrate(graph: Path, batches: Sequence[Array], agreement: Agreement) -> Calibration:
    model = load_folded(graph)
    ranges = _measure(deepcopy(model), batches)
    trial = batches[: max(2, 3 * _TRIAL_PIXELS // batches[0].size)]
    wanted, losses = _outputs(model, trial), {}
    fused = {node.input[0] for node in model.graph.node if node.op_type in ACTIVATIONS}
    for name in sorted(ranges.keys() - fused):
        losses[name] = 1 - agreement(wanted, _outputs(_rounded(model, name, *ranges[name]), trial))
    order = sorted(losses, key=losses.__getitem__, reverse=True)
    return Calibration(
        {name: ranges[name] for name in order},
        {name: ranges[name] for name in sorted(ranges.keys() & fused)},
        sum(losses[name] > _MOST_LOSS for name in order[:_MOST_IN_FLOAT]),
    )


def _measure(model: onnx.ModelProto, batches: Sequence[Array]) -> Ranges:
    constants = {tensor.name for tensor in model.graph.initializer}
    names = sorted({name for node in body(model) for name in tensors(node)} - constants)
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    session, random = OnnxRuntime(model.SerializeToString(), 1).session, np.random.default_rng(0)
    samples, peaks, sizes = defaultdict(list), defaultdict(list), {}
    for batch in batches:
        outputs = session.run(names, {model.graph.input[0].name: batch})
        for name, values in zip(names, map(np.ravel, outputs), strict=True):
            samples[name].append(values[random.integers(0, len(values), _KEPT_VALUES)])
            peaks[name].append([values.min(), values.max()])
            sizes[name] = len(values)
    return {n: _best_range(np.array(samples[n]), np.array(peaks[n]), sizes[n]) for n in names}


def _best_range(samples: Array, peaks: Array, size: int) -> tuple[float, float]:
    """The range that rounds and clips with the least squared error.

    Each picture's extremes count too: a sample of its `size` values would miss them.
    """
    values = np.concatenate([samples.ravel(), peaks.ravel()])
    weights = np.repeat([size / samples.shape[1], 1], [samples.size, peaks.size])[values != 0]
    values, ends = values[values != 0], np.array([min(values.min(), 0), max(values.max(), 1e-6)])

    def error(shrink: float) -> float:
        low, high = ends * shrink
        rounding = ((high - low) / 255) ** 2 / 12
        return float(weights @ np.maximum((values - values.clip(low, high)) ** 2, rounding))

    low, high = ends * min(_SHRINKS, key=error)
    return float(f"{low:.5g}"), float(f"{high:.5g}")


def _rounded(model: onnx.ModelProto, name: str, low: float, high: float) -> onnx.ModelProto:
    """A copy in which that one tensor is rounded to 8 bits."""
    model, step = deepcopy(model), (high - low) / 255
    graph, grid = model.graph, ["trial.step", "trial.zero"]
    values: list[Array] = [np.array(step, np.float32), np.array(round(-low / step), np.uint8)]
    graph.initializer.extend(map(numpy_helper.from_array, values, grid))
    at = next(index for index, node in enumerate(graph.node) if name in node.input)
    for node in graph.node:
        node.input[:] = ["trial.rounded" if source == name else source for source in node.input]
    graph.node.insert(
        at, helper.make_node("DequantizeLinear", ["trial.bytes", *grid], ["trial.rounded"])
    )
    graph.node.insert(at, helper.make_node("QuantizeLinear", [name, *grid], ["trial.bytes"]))
    return model


def _outputs(model: onnx.ModelProto, batches: Sequence[Array]) -> list[Array]:
    return list(map(OnnxRuntime(model.SerializeToString(), 1), batches))
