"""Writing a bundle. Nothing reaches its folder until it has passed the checks."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from edge_reid.arrays import Image
from edge_reid.errors import EdgeReidError
from edge_reid.export.folders import same_weights, staged
from edge_reid.export.integers import add_integer_graphs, new_graph, record
from edge_reid.export.quantise import halve
from edge_reid.export.ranges import RANGES, Recorded, recorded_ranges
from edge_reid.export.samples import grey, read_samples
from edge_reid.export.source import open_model
from edge_reid.export.verify import DRAWN, GIVEN, Checks, Pictures, store_outputs
from edge_reid.figures import drawn_samples
from edge_reid.files import sha256
from edge_reid.images import Modality
from edge_reid.runtime.bundle import MANIFEST, Bundle, Graph, Manifest, Task, folder_name
from edge_reid.runtime.engines import installed_engines
from edge_reid.runtime.engines.open_vino import import_openvino, openvino_core
from edge_reid.runtime.foreign import wrap
from edge_reid.runtime.pixels import Pixels
from edge_reid.runtime.targets import read_target
from edge_reid.shipped import shipped_models

_CHECKED_EVERY = 6  # of the user's pictures are kept out of calibration, to check it on


def export(
    model: str,
    out: Path,
    *,
    targets: Sequence[str] = (),
    data: Path | None = None,
    judge_on: Path | None = None,
    max_drop: float = 1,
) -> Bundle:
    """Write the bundle `out/NAME`. One there of the same weights keeps its other graphs.

    Args:
        model: A shipped name, a bundle, a checkpoint or a run's folder.
        targets: Those of calibration/targets.toml to add INT8 graphs for.
        data: Pictures or a video to calibrate and check on. By default a checkpoint uses its
            training data, and a bundle or shipped model the ranges that were recorded for it.
        judge_on: Takes the place of `data` in measuring what INT8 loses.
        max_drop: The most points that it may lose there.
    """
    settings, source = {name: read_target(name) for name in targets}, open_model(model)
    manifest, data = source.manifest, data or source.data
    samples = {m: read_samples(data, manifest.task, m) for m in source.streams} if data else {}
    checks = Checks(
        source, {m: _pictures_to_check(manifest.task, m, samples.get(m)) for m in source.streams}
    )

    with staged(out / manifest.name, manifest.model_id) as folder:
        graphs = [new_graph("fp32", "cpu", modality) for modality in source.streams]
        for graph in graphs:
            source.streams[graph.modality].write_graph(folder / graph.file)
        store_outputs(source, folder)
        floats = Bundle(folder, replace(manifest, graphs=graphs.copy()))
        if settings:
            recorded = record(floats, samples) if samples else _recorded(model, manifest)
            integers, judged = add_integer_graphs(
                floats, recorded, [*settings], judge_on or data, max_drop, checks
            )
            if judged and (judge_on or data) == source.data:
                judged = replace(judged, data=f"{judged.data}, partly trained on")
            graphs += integers
            manifest = replace(manifest, judged=judged or manifest.judged)
        if halved := next((name for name in settings if settings[name].fp16), None):
            for modality in source.streams:
                graphs.append(new_graph("fp16", halved, modality))
                halve(floats.float_graph(modality), folder / graphs[-1].file)
        if "openvino" in installed_engines():
            graphs += [_convert(folder, g) for g in graphs if "cpu" in read_target(g.target).needs]
        manifest = _listing(folder, replace(manifest, graphs=graphs))
        manifest = replace(manifest, agreement=checks.verify(Bundle(folder, manifest)))
        if older := same_weights(out / manifest.name, manifest.model_id):
            own_thresholds = model not in shipped_models() and Path(model, MANIFEST).is_file()
            manifest = _carry_over(older, folder, manifest, thresholds=not own_thresholds)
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
    )
    with staged(out / manifest.name, manifest.model_id) as folder:
        for old, new in names.items():
            shutil.copyfile(bundle.folder / old, folder / new)
        manifest = _listing(folder, manifest)
        if older := same_weights(out / manifest.name, manifest.model_id):
            manifest = _carry_over(older, folder, manifest, thresholds=True)
        Bundle(folder, manifest).write_manifest()
    return Bundle(out / manifest.name, manifest)


def _pictures_to_check(task: Task, modality: Modality, samples: list[Image] | None) -> Pictures:
    """Drawn figures, and a share of the samples, which is taken out of them."""
    drawn = drawn_samples(task)
    pictures = {DRAWN: drawn if modality == "colour" else [*map(grey, drawn)]}
    if samples:
        pictures[GIVEN] = samples[::_CHECKED_EVERY]
        del samples[::_CHECKED_EVERY]
    return pictures


def _recorded(model: str, manifest: Manifest) -> Recorded:
    if recorded := recorded_ranges(manifest.model_id, Path(model)):
        return recorded
    raise EdgeReidError(f"{model} has no recorded ranges: give --data pictures or a video for INT8")


def _carry_over(older: Bundle, folder: Path, manifest: Manifest, *, thresholds: bool) -> Manifest:
    """Keep the graphs that were not made again, and what `calibrate` saved."""
    old, made = older.manifest, {graph.key for graph in manifest.graphs}
    kept = [graph for graph in old.graphs if graph.key not in made]
    stems = {Path(graph.file).stem for graph in kept}
    for name in old.sha256.keys() - manifest.sha256.keys():
        if Path(name).stem in stems or name == RANGES:
            shutil.copyfile(older.folder / name, folder / name)
    judged = manifest.judged if made != {"fp32"} else old.judged
    if (
        judged
        and old.judged
        and (judged.data, judged.measure) == (old.judged.data, old.judged.measure)
    ):
        judged = replace(judged, scores=old.judged.scores | judged.scores)
    return replace(
        _listing(folder, manifest),
        graphs=manifest.graphs + kept,
        agreement=old.agreement | manifest.agreement,
        judged=judged,
        strangers=(thresholds and old.strangers) or manifest.strangers,
    )


def _listing(folder: Path, manifest: Manifest) -> Manifest:
    return replace(manifest, sha256={file.name: sha256(file) for file in sorted(folder.iterdir())})


def _convert(folder: Path, graph: Graph) -> Graph:
    path = folder / graph.file
    model = openvino_core().read_model(path)
    import_openvino().save_model(model, path.with_suffix(".xml"), compress_to_fp16=False)
    return replace(graph, file=path.with_suffix(".xml").name)
