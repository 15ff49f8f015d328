"""ONNX Runtime and OpenVINO behind one call: an array in, the graph's first output out."""

import os
import sys
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol

import cv2
from threadpoolctl import threadpool_limits

from edge_reid.arrays import Array
from edge_reid.errors import EdgeReidError, first_line, require

Shape = tuple[int | None, ...]  # None: any size


class Engine(Protocol):
    name: str
    input_shape: Shape
    output_shape: Shape

    def __call__(self, batch: Array) -> Array: ...


def import_onnxruntime() -> ModuleType:
    """ONNX Runtime, with its telemetry off for this process."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    return onnxruntime


def import_openvino() -> ModuleType:
    """OpenVINO, which reports its own import unless its telemetry package looks absent."""
    require("openvino", extra="openvino")
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    import openvino

    return openvino


class OnnxRuntime:
    name = "onnxruntime"

    def __init__(self, graph: Path | bytes, threads: int) -> None:
        onnxruntime = import_onnxruntime()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4  # failures arrive as exceptions
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self.session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        first_input, first_output = self.session.get_inputs()[0], self.session.get_outputs()[0]
        self._input, self._output = first_input.name, first_output.name
        self.input_shape, self.output_shape = self._shape(first_input), self._shape(first_output)

    def __call__(self, batch: Array) -> Array:
        return self.session.run([self._output], {self._input: batch})[0]

    @staticmethod
    def _shape(port: Any) -> Shape:
        return tuple(size if isinstance(size, int) else None for size in port.shape)


class OpenVino:
    """Compiles the graph for each input shape that it meets: fixed shapes run much faster."""

    name = "openvino"

    def __init__(self, graph: Path, threads: int, float_type: str = "f32") -> None:
        self._openvino = import_openvino()
        self._core = self._openvino.Core()
        self._model = self._core.read_model(graph)
        self._settings = {
            "INFERENCE_NUM_THREADS": threads,
            "INFERENCE_PRECISION_HINT": float_type,  # or it picks bf16 or f16 silently
            "PERFORMANCE_HINT": "LATENCY",
            "ENABLE_CPU_PINNING": False,
        }
        self.input_shape = self._shape(self._model.input(0))
        self.output_shape = self._shape(self._model.output(0))
        self.request = lru_cache(maxsize=16)(self._compile)

    def __call__(self, batch: Array) -> Array:
        request = self.request(batch.shape)
        request.get_input_tensor(0).data[:] = batch
        request.infer(share_outputs=True)
        return request.get_output_tensor(0).data.copy()

    def _compile(self, shape: tuple[int, ...]) -> Any:
        model = self._model.clone()
        if shape != self.input_shape:
            model.reshape(list(shape))
        return self._core.compile_model(model, "CPU", self._settings).create_infer_request()

    @staticmethod
    def _shape(port: Any) -> Shape:
        return tuple(size.get_length() if size.is_static else None for size in port.partial_shape)


ENGINES: dict[str, type[OnnxRuntime | OpenVino]] = {
    "openvino": OpenVino,
    "onnxruntime": OnnxRuntime,
}


def installed_engines() -> list[str]:
    """The engines that can run here, the preferred one first."""
    return [name for name in ENGINES if find_spec(name)]


def limit_threads(threads: int) -> None:
    """OpenCV and BLAS have pools of their own, one for the whole process."""
    _check_threads(threads)
    cv2.setNumThreads(threads)
    threadpool_limits(threads, user_api="blas")


def _check_threads(threads: int) -> None:
    if threads < 1:
        raise EdgeReidError(f"threads must be 1 or more, got {threads}")


def load_engine(graph: Path, engine: str | None, threads: int) -> Engine:
    """Open an ONNX or IR file on the named engine, or on the preferred one that reads it."""
    is_ir = graph.suffix == ".xml"
    engine = engine or ("openvino" if is_ir else installed_engines()[0])
    if engine not in ENGINES:
        raise EdgeReidError(f"unknown engine {engine!r}: choose {' or '.join(ENGINES)}")
    if is_ir and engine != "openvino":
        raise EdgeReidError(f"{graph}: only openvino runs an IR file")
    _check_threads(threads)
    try:
        return ENGINES[engine](graph, threads)
    except EdgeReidError:
        raise
    except Exception as error:  # the engines' errors share no base class
        raise EdgeReidError(f"{graph}: {engine} cannot load it: {first_line(error)}") from error
