"""Checks that a bundle does what its source model does, from image files onward."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from edge_reid.arrays import Array, Image, unit
from edge_reid.errors import EdgeReidError
from edge_reid.export.source import Source, graph_input
from edge_reid.figures import drawn_samples
from edge_reid.images import Modality, read_image
from edge_reid.runtime.bundle import OUTPUTS, Bundle, Graph, Manifest, Task
from edge_reid.runtime.choice import Choice, runnable
from edge_reid.runtime.engines import Engine, OnnxRuntime, installed_engines, load_engine

DRAWN, GIVEN = "drawn figures", "the given pictures"

_LEAST_AGREEMENT = {"fp32": 0.999, "fp16": 0.995, "int8": 0.95}
_LEAST_ASTRAY = 0.8  # for INT8 on drawn figures, where real pictures are checked too
_BETWEEN_DEVICES = 0.03  # what another device's rounding may take from INT8's agreement
_LEAST_VARIETY = 0.005  # one minus the mean similarity of different pictures

Pictures = Mapping[str, Sequence[Image]]  # by what they are, in words


class Checks:
    """The source model's outputs for some pictures, to hold graphs against."""

    def __init__(self, source: Source, pictures: Mapping[Modality, Pictures]) -> None:
        self._manifest = source.manifest
        self._cases = {
            modality: {
                kind: (
                    images,
                    _outputs(source.streams[modality].reference, source.manifest, images),
                )
                for kind, group in groups.items()
                for images in [_through_files(group)]
            }
            for modality, groups in pictures.items()
        }

    def verify(self, bundle: Bundle) -> dict[str, float]:
        """Each graph's worst agreement with the source, over engines and groups of pictures."""
        worst: dict[str, float] = {}
        for graph in bundle.manifest.graphs:
            for engine in _engines(bundle, graph):
                worst[graph.key] = min(worst.get(graph.key, 1), self.check(graph, engine))
        return worst

    def check(self, graph: Graph, engine: Engine) -> float:
        """The worst agreement, or an error if that is too low."""
        manifest, cases, scores = self._manifest, self._cases[graph.modality], []
        problem = f"{manifest.name} was not written: its {graph.key} graph on {engine.name}"
        advice = "; give --data more varied pictures" if graph.precision == "int8" else ""
        for kind, (images, wanted) in cases.items():
            got = _outputs(engine, manifest, images)
            astray = graph.precision == "int8" and kind == DRAWN and GIVEN in cases
            least = _LEAST_ASTRAY if astray else _LEAST_AGREEMENT[graph.precision]
            if manifest.task == "embedder" and not _variety(got) >= _LEAST_VARIETY:
                raise EdgeReidError(f"{problem} has collapsed: {kind} all get one vector{advice}")
            scores.append(agreement(manifest.task, wanted, got))
            if not scores[-1] >= least:
                raise EdgeReidError(
                    f"{problem} agrees with the source at only {scores[-1]:.3f} on {kind}, "
                    f"below {least}{advice}"
                )
        return round(min(scores), 4)


def store_outputs(source: Source, folder: Path) -> None:
    outputs = _outputs(
        source.streams["colour"].reference, source.manifest, _probes(source.manifest)
    )
    np.save(folder / OUTPUTS, np.array(outputs, np.float16))


def check_device(choice: Choice, engine: Engine) -> tuple[float, bool] | None:
    """The agreement with any outputs that were stored at export, and whether it is enough."""
    manifest, graph = choice.bundle.manifest, choice.graph
    if OUTPUTS not in manifest.sha256:
        return None
    wanted = list(np.load(choice.bundle.folder / OUTPUTS).astype(np.float32))
    score = agreement(manifest.task, wanted, _outputs(engine, manifest, _probes(manifest)))
    least = _LEAST_AGREEMENT[graph.precision]
    if graph.precision == "int8":
        least = min(least, manifest.agreement.get(graph.key, 1) - _BETWEEN_DEVICES)
    elif ":" in choice.engine:  # OpenVINO's GPUs and NPUs run any float graph in FP16
        least = _LEAST_AGREEMENT["fp16"]
    return round(float(np.nan_to_num(score)), 4), score >= least


def agreement(task: Task, wanted: list[Array], got: list[Array]) -> float:
    """A mean cosine: of vectors or, for a detector, of each output's pattern over the cells."""
    if task == "embedder":
        first, second = (np.reshape(outputs, (len(outputs), -1)) for outputs in (wanted, got))
    else:
        cells = (np.concatenate(outputs, axis=1)[0] for outputs in (wanted, got))
        first, second = ((each - each.mean(0)).T for each in cells)
    return float((unit(first) * unit(second)).sum(1).mean())


def _engines(bundle: Bundle, graph: Graph) -> list[Engine]:
    """Those that would run the graph here. One for another device is run in exact arithmetic."""
    path, is_ir = bundle.folder / graph.file, graph.file.endswith(".xml")
    has_ir = graph.file.replace(".onnx", ".xml") in bundle.manifest.sha256
    names = [
        name
        for name in installed_engines()
        if graph in runnable(bundle, name, graph.modality)
        and (is_ir == (name == "openvino") or not has_ir)
    ]
    engines = [load_engine(path, name, 1, graph.precision) for name in names]
    return engines if engines or is_ir else [OnnxRuntime(path, 1, exact=True)]


def _probes(manifest: Manifest) -> list[Image]:
    return drawn_samples(manifest.task)[: 1 if manifest.task == "detector" else 16]


def _outputs(
    run: Callable[[Array], Array], manifest: Manifest, images: Sequence[Image]
) -> list[Array]:
    return [run(graph_input(manifest, image)) for image in images]


def _through_files(pictures: Sequence[Image]) -> list[Image]:
    with TemporaryDirectory() as folder:
        paths = [Path(folder, f"{index}.bmp") for index in range(len(pictures))]
        for path, picture in zip(paths, pictures, strict=True):
            path.write_bytes(cv2.imencode(".bmp", picture)[1].tobytes())
        return [read_image(path) for path in paths]


def _variety(vectors: list[Array]) -> float:
    return float(1 - np.square(unit(np.reshape(vectors, (len(vectors), -1))).mean(0)).sum())
