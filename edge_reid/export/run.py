"""Writing a bundle. Nothing reaches its folder until it has passed the checks."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
from msgspec.structs import replace

from edge_reid.arrays import Image
from edge_reid.errors import EdgeReidError
from edge_reid.export.quantise import quantise
from edge_reid.export.ranges import record_ranges
from edge_reid.export.samples import drawn_samples, read_samples
from edge_reid.export.source import Source, open_model
from edge_reid.export.targets import Ranges, RecordedRanges, read_target, shipped_ranges
from edge_reid.export.verify import agreement, verify
from edge_reid.runtime.bundle import MANIFEST, Bundle, Graph, folder_name, sha256
from edge_reid.runtime.engines import import_openvino, installed_engines
from edge_reid.runtime.foreign import wrap
from edge_reid.runtime.pixels import Pixels

RANGES = "ranges.json"
_CHECKED_EVERY = 6  # of the user's pictures are kept out of calibration, to check it on


def export(
    model: str, out: Path, *, int8: bool = False, target: str = "cpu", data: Path | None = None
) -> Bundle:
    """Write the bundle `out/NAME`.

    Args:
        model: A shipped name, a bundle, a checkpoint or a run's folder.
        data: Pictures or a video to calibrate and check on. By default a checkpoint uses its
            training data, and a bundle or shipped model the ranges that were recorded for it.
    """
    settings, source = read_target(target), open_model(model)
    manifest, data = source.manifest, data or source.data
    samples = read_samples(data, manifest.task) if data else []
    groups = {"drawn figures": drawn_samples(manifest.task)}
    if samples:
        groups["the given pictures"] = samples[::_CHECKED_EVERY]
        del samples[::_CHECKED_EVERY]

    with _staged(out / manifest.name) as folder:
        source.write_graph(folder / "fp32.onnx")
        graphs = [Graph("fp32.onnx", "fp32")]
        if int8:
            ranges = _ranges(model, source, folder / "fp32.onnx", samples)
            example = source.prepare(groups["drawn figures"][0])
            quantise(folder / "fp32.onnx", ranges, settings, example, folder / "int8.onnx")
            (folder / RANGES).write_bytes(
                msgspec.json.encode(RecordedRanges(manifest.model_id, ranges))
            )
            graphs.append(Graph("int8.onnx", "int8", target))
        if "openvino" in installed_engines():
            graphs += [_convert(folder, graph) for graph in graphs]
        hashes = {file.name: sha256(file) for file in sorted(folder.iterdir())}
        manifest = replace(manifest, graphs=graphs, sha256=hashes)
        manifest = replace(manifest, agreement=verify(Bundle(folder, manifest), source, groups))
        Bundle(folder, manifest).write_manifest()
    return Bundle(out / manifest.name, manifest)


def wrap_embedder(model: Path, pixels: Pixels, out: Path) -> Bundle:
    """Copy someone else's ONNX or OpenVINO embedder into a bundle, as it is."""
    bundle = wrap(model, "embedder", pixels)
    names = {name: "model" + Path(name).suffix for name in bundle.manifest.sha256}
    manifest = replace(
        bundle.manifest,
        name=folder_name(bundle.manifest.name),
        graphs=[replace(graph, file=names[graph.file]) for graph in bundle.manifest.graphs],
        sha256={names[name]: digest for name, digest in bundle.manifest.sha256.items()},
    )
    with _staged(out / manifest.name) as folder:
        for old, new in names.items():
            shutil.copyfile(bundle.folder / old, folder / new)
        Bundle(folder, manifest).write_manifest()
    return Bundle(out / manifest.name, manifest)


def _ranges(model: str, source: Source, graph: Path, samples: list[Image]) -> Ranges:
    if samples:
        return record_ranges(
            graph, [*map(source.prepare, samples)], partial(agreement, source.manifest.task)
        )
    if (own := Path(model, RANGES)).is_file():
        return msgspec.json.decode(own.read_bytes(), type=RecordedRanges).ranges
    if ranges := shipped_ranges(source.manifest.model_id):
        return ranges
    raise EdgeReidError(f"{model} has no recorded ranges: give --data pictures or a video for INT8")


def _convert(folder: Path, graph: Graph) -> Graph:
    openvino, path = import_openvino(), folder / graph.file
    openvino.save_model(
        openvino.Core().read_model(path), path.with_suffix(".xml"), compress_to_fp16=False
    )
    return replace(graph, file=path.with_suffix(".xml").name)


@contextmanager
def _staged(folder: Path) -> Iterator[Path]:
    """Yield an empty folder that takes the place of an older bundle when the block succeeds."""
    others = {path.name for path in folder.glob("*")}
    if (folder / MANIFEST).is_file():
        others -= {MANIFEST, *Bundle.listed_files(folder)}
    if others or folder.is_file():
        raise EdgeReidError(f"{folder} holds more than a bundle: choose another --out")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".", dir=folder.parent) as scratch:
        (new := Path(scratch, "new")).mkdir()
        yield new
        if folder.exists():
            folder.rename(Path(scratch, "old"))
        new.rename(folder)
