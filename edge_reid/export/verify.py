"""Checks that a new bundle does what its source model does, from image files onward."""

from collections.abc import Callable, Mapping, Sequence
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from edge_reid.arrays import Array, Image, unit
from edge_reid.errors import EdgeReidError
from edge_reid.export.source import Source
from edge_reid.images import read_image
from edge_reid.runtime.bundle import Bundle, Task
from edge_reid.runtime.detector import Detector, detector_input
from edge_reid.runtime.embedder import Embedder
from edge_reid.runtime.engines import installed_engines

_LEAST_AGREEMENT = {"fp32": 0.999, "int8": 0.95}
_LEAST_VARIETY = 0.005  # one minus the mean similarity of different pictures


def verify(
    bundle: Bundle, source: Source, groups: Mapping[str, Sequence[Image]]
) -> dict[str, float]:
    """Each precision's worst agreement with the source, over engines and groups of pictures."""
    images = {kind: _through_files(pictures) for kind, pictures in groups.items()}
    wanted = {kind: [source.reference(source.prepare(i)) for i in images[kind]] for kind in groups}
    worst: dict[str, float] = {}
    for precision, engine in product(sorted(bundle.precisions), installed_engines()):
        run = _runner(bundle, engine, precision)
        problem = f"{bundle.manifest.name} was not written: its {precision} graph on {engine}"
        advice = "; give --data more varied pictures" if precision == "int8" else ""
        for kind in groups:
            got = [run(image) for image in images[kind]]
            if bundle.manifest.task == "embedder" and not _variety(got) >= _LEAST_VARIETY:
                raise EdgeReidError(f"{problem} has collapsed: {kind} all get one vector{advice}")
            score = agreement(bundle.manifest.task, wanted[kind], got)
            if not score >= _LEAST_AGREEMENT[precision]:
                raise EdgeReidError(
                    f"{problem} agrees with the source at only {score:.3f} on {kind}, "
                    f"below {_LEAST_AGREEMENT[precision]}{advice}"
                )
            worst[precision] = min(worst.get(precision, 1), round(score, 4))
    return worst


def _through_files(pictures: Sequence[Image]) -> list[Image]:
    with TemporaryDirectory() as folder:
        paths = [Path(folder, f"{index}.bmp") for index in range(len(pictures))]
        for path, picture in zip(paths, pictures, strict=True):
            path.write_bytes(cv2.imencode(".bmp", picture)[1].tobytes())
        return [read_image(path) for path in paths]


def _runner(bundle: Bundle, engine: str, precision: str) -> Callable[[Image], Array]:
    if bundle.manifest.task == "embedder":
        embedder = Embedder(bundle, engine=engine, precision=precision)
        return lambda crop: embedder([crop])
    detector = Detector(bundle, engine=engine, precision=precision)
    return lambda frame: detector.engine(detector_input(frame, bundle.manifest.pixel_count))


def _variety(vectors: list[Array]) -> float:
    return float(1 - np.square(np.concatenate(vectors).mean(0)).sum())


def agreement(task: Task, wanted: list[Array], got: list[Array]) -> float:
    """A mean cosine: of vectors or, for a detector, of each output's pattern over the cells."""
    first, second = (np.concatenate(outputs, axis=-2).squeeze() for outputs in (wanted, got))
    if task == "detector":
        first, second = ((cells - cells.mean(0)).T for cells in (first, second))
    return float((unit(first) * unit(second)).sum(1).mean())
