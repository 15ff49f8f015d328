"""ONNX Runtime and OpenVINO behind one call: an array in, the graph's first output out."""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, cached_property, lru_cache
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol

import cv2
from platformdirs import user_cache_path
from threadpoolctl import threadpool_limits

from edge_reid.arrays import Array
from edge_reid.errors import EdgeReidError, first_line, require
from edge_reid.files import sha256
from edge_reid.runtime import compiled
from edge_reid.runtime.targets import cpu_traits, is_jetson

Shape = tuple[int | None, ...]  # None: any size

CPU_ENGINES = ("openvino", "onnxruntime")
# ONNX Runtime's providers. Each takes the layers that those before it cannot.
_PROVIDERS = {
    "tensorrt": "TensorrtExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "onnxruntime": "CPUExecutionProvider",
}


class Engine(Protocol):
    name: str

    @property
    def input_shape(self) -> Shape: ...
    @property
    def output_shape(self) -> Shape: ...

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


@cache
def openvino_core() -> Any:
    return import_openvino().Core()


class OnnxRuntime:
    """With `exact`, integer sums cannot overflow, so any target's graph gives its true result."""

    def __init__(
        self,
        graph: Path | bytes,
        threads: int,
        name: str = "onnxruntime",
        precision: str = "fp32",
        *,
        exact: bool = False,
    ) -> None:
        onnxruntime, self.name = import_onnxruntime(), name
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4  # failures arrive as exceptions
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.add_session_config_entry("session.x64quantprecision", str(int(exact)))
        providers = [*_PROVIDERS.values()][[*_PROVIDERS].index(name) :]
        settings: list[dict[str, str]] = [{} for _ in providers]
        if providers[0] not in onnxruntime.get_available_providers():
            raise EdgeReidError(f"this build of ONNX Runtime has no {name}: run edgereid doctor")
        if name == "tensorrt":
            settings[0] = tensorrt_options(Path(os.fsdecode(graph)), precision)
            if precision == "int8":  # TensorRT must find the Q/DQ pairs as they were placed
                options.graph_optimization_level = (
                    onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
                )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self.session = onnxruntime.InferenceSession(
                graph, options, providers, settings, enable_fallback=0
            )
        self.session.disable_fallback()
        if self.session.get_providers()[0] != providers[0]:
            raise EdgeReidError(
                f"{name} did not start: run edgereid doctor; --engine onnxruntime uses the CPU"
            )
        first_input, first_output = self.session.get_inputs()[0], self.session.get_outputs()[0]
        self._input, self._output = first_input.name, first_output.name
        self.input_shape, self.output_shape = self._shape(first_input), self._shape(first_output)

    def __call__(self, batch: Array) -> Array:
        return self.session.run([self._output], {self._input: batch})[0]

    @staticmethod
    def _shape(port: Any) -> Shape:
        return tuple(size if isinstance(size, int) else None for size in port.shape)


def tensorrt_options(graph: Path, precision: str) -> dict[str, str]:
    """Building an engine takes minutes, so it is cached, under the hash of its graph."""
    folder = user_cache_path("edgereid") / "tensorrt" / sha256(graph)[:16]
    folder.mkdir(parents=True, exist_ok=True)
    return {
        "trt_engine_cache_enable": "True",
        "trt_engine_cache_path": str(folder),
        "trt_fp16_enable": str(precision != "fp32"),
        "trt_int8_enable": str(precision == "int8"),
    }


class OpenVino:
    """Compiles the graph for each input shape that it meets: fixed shapes run much faster."""

    def __init__(
        self, graph: Path, threads: int, name: str = "openvino", float_type: str = "f32"
    ) -> None:
        self.name, self._device = name, name.partition(":")[2] or "CPU"
        self._settings: dict[str, object] = {"PERFORMANCE_HINT": "LATENCY"}
        if self._device == "CPU":
            self._settings |= {
                "INFERENCE_NUM_THREADS": threads,
                "INFERENCE_PRECISION_HINT": float_type,  # or it picks bf16 or f16 silently
                "ENABLE_CPU_PINNING": False,
            }
        else:
            present = openvino_core().available_devices  # no AUTO, which falls back to the CPU
            if not {self._device, f"{self._device}.0"} & {*present}:
                raise EdgeReidError(f"OpenVINO finds no {self._device}, only {', '.join(present)}")
        # The bytes are much smaller than the model that is read from them, and outlast the file.
        files = [graph, graph.with_suffix(".bin")] if graph.suffix == ".xml" else [graph]
        self._path, self._files = graph, [file.read_bytes() for file in files]
        self.request = lru_cache(maxsize=16)(self._start)

    @property
    def input_shape(self) -> Shape:
        return self._shapes[0]

    @property
    def output_shape(self) -> Shape:
        return self._shapes[1]

    def __call__(self, batch: Array) -> Array:
        request = self.request(batch.shape)
        request.get_input_tensor(0).data[:] = batch
        request.infer(share_outputs=True)
        return request.get_output_tensor(0).data.copy()

    @cached_property
    def _shapes(self) -> list[Shape]:
        with _explained(self._path, self.name):
            model = openvino_core().read_model(*self._files)
        return [
            tuple(size.get_length() if size.is_static else None for size in port.partial_shape)
            for port in (model.input(0), model.output(0))
        ]

    def _start(self, shape: tuple[int, ...]) -> Any:
        """Compiling takes most of a start's time and memory, so what it gives is kept on disk."""
        core, how = openvino_core(), (self._device, self._settings)
        with _explained(self._path, self.name):
            device = core.get_property(self._device, "FULL_DEVICE_NAME")
            limit = os.environ.get("ONEDNN_MAX_CPU_ISA")
            key = [
                *self._files,
                repr((shape, how, device, limit, import_openvino().__version__)).encode(),
            ]
            if blob := compiled.recall(key):
                return core.import_model(blob, *how).create_infer_request()
            model = core.read_model(*self._files)
            if list(shape) != list(model.input(0).partial_shape):
                model.reshape(list(shape))
            model = core.compile_model(model, *how)
            compiled.keep(key, model.export_model().getvalue())
            return model.create_infer_request()


def installed_engines() -> list[str]:
    """The engines for the CPU, the preferred one first. On Arm, OpenVINO runs INT8 in float."""
    names = CPU_ENGINES[::-1] if "arm64" in cpu_traits() else CPU_ENGINES
    return [name for name in names if find_spec(name)]


def accelerated_engines() -> list[str]:
    """Those that the libraries offer for other devices. Some may yet fail to start."""
    offered = import_onnxruntime().get_available_providers() if find_spec("onnxruntime") else []
    devices = openvino_core().available_devices if find_spec("openvino") else []
    names = [name for name in ("tensorrt", "cuda") if _PROVIDERS[name] in offered]
    return names + [f"openvino:{device}" for device in devices if device != "CPU"]


def default_engine() -> str:
    """A Jetson's GPU, where ONNX Runtime was built for it. Elsewhere a GPU must be asked for."""
    return [*(accelerated_engines() if is_jetson() else []), *installed_engines()][0]


def engine_name(text: str) -> str:
    library, _, device = text.strip().lower().partition(":")
    if library == "openvino":
        return library if device in ("", "cpu") else f"{library}:{device.upper()}"
    if library not in _PROVIDERS or device:
        known = ", ".join(["openvino", *reversed(_PROVIDERS)])
        raise EdgeReidError(f"unknown engine {text!r}: choose {known} or openvino:DEVICE")
    return library


def limit_threads(threads: int) -> None:
    """OpenCV and BLAS have pools of their own, one for the whole process."""
    _check_threads(threads)
    cv2.setNumThreads(threads)
    threadpool_limits(threads, user_api="blas")


def _check_threads(threads: int) -> None:
    if threads < 1:
        raise EdgeReidError(f"threads must be 1 or more, got {threads}")


def load_engine(graph: Path, engine: str | None, threads: int, precision: str = "fp32") -> Engine:
    """Open an ONNX or IR file on the named engine, or on the preferred one that reads it."""
    is_ir = graph.suffix == ".xml"
    engine = engine or ("openvino" if is_ir else installed_engines()[0])
    if is_ir and not engine.startswith("openvino"):
        raise EdgeReidError(f"{graph}: only openvino runs an IR file")
    _check_threads(threads)
    with _explained(graph, engine):
        if engine.startswith("openvino"):
            return OpenVino(graph, threads, engine)
        return OnnxRuntime(graph, threads, engine, precision)


@contextmanager
def _explained(graph: Path, engine: str) -> Iterator[None]:
    try:
        yield
    except EdgeReidError:
        raise
    except Exception as error:  # the engines' errors share no base class
        raise EdgeReidError(f"{graph}: {engine} cannot load it: {first_line(error)}") from error
