"""INT8 graphs for each target, with as few layers in float as keeps the loss of accuracy small."""

import logging
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import msgspec

from edge_reid.arrays import Image
from edge_reid.data.layouts import Layout, open_layout
from edge_reid.errors import EdgeReidError
from edge_reid.export.judge import Judge, make_judge
from edge_reid.export.quantise import quantise
from edge_reid.export.ranges import RANGES, Recorded, calibrate
from edge_reid.export.source import graph_input
from edge_reid.export.verify import Checks, agreement
from edge_reid.figures import drawn_samples
from edge_reid.images import Modality
from edge_reid.runtime.bundle import Bundle, Graph, Judged, Precision
from edge_reid.runtime.engines import OnnxRuntime
from edge_reid.runtime.targets import read_target

log = logging.getLogger(__name__)

_MOST_IN_FLOAT = 0.8  # of the tensors: past it, INT8 is one only in name


def new_graph(precision: Precision, target: str, modality: Modality) -> Graph:
    parts = [precision, *([target] if precision == "int8" else []), modality]
    name = "-".join(part for part in parts if part not in ("cpu", "colour"))
    return Graph(f"{name}.onnx", precision, target, modality)


def record(bundle: Bundle, samples: Mapping[Modality, Sequence[Image]]) -> Recorded:
    manifest = bundle.manifest
    streams = {
        modality: calibrate(
            bundle.float_graph(modality),
            [graph_input(manifest, image) for image in images],
            partial(agreement, manifest.task),
        )
        for modality, images in samples.items()
    }
    return Recorded(manifest.model_id, streams, {})


def add_integer_graphs(
    bundle: Bundle,
    recorded: Recorded,
    targets: Sequence[str],
    data: Path | None,
    max_drop: float,
    checks: Checks,
) -> tuple[list[Graph], Judged | None]:
    """Write them beside the float graphs. With no data to judge on, `recorded` is followed."""
    judged = None
    if data:
        exact = {kind: OnnxRuntime(bundle.float_graph(kind), 1) for kind in bundle.modalities}
        judge = make_judge(data, bundle.manifest, exact)
        scores = {f"int8 {t}": _fit(bundle, recorded, t, judge, max_drop, checks) for t in targets}
        judged = Judged(_title(data), judge.measure, {"fp32": round(judge.exact, 2)} | scores)
    else:
        for target in targets:
            _write(bundle, recorded, target)
    (bundle.folder / RANGES).write_bytes(msgspec.json.encode(recorded))
    return [new_graph("int8", t, kind) for t in targets for kind in bundle.modalities], judged


def _title(data: Path) -> str:
    has_test_part = type(open_layout(data)).testing is not Layout.testing
    return data.resolve().name + "'s training part" * has_test_part


def _fit(
    bundle: Bundle, recorded: Recorded, target: str, judge: Judge, max_drop: float, checks: Checks
) -> float:
    """Double the tensors in float until the score and the checks hold. Gives that score."""
    streams, tried, name = recorded.streams.values(), dict[int, float](), bundle.manifest.name
    count = min(stream.fewest_in_float for stream in streams)
    most = int(_MOST_IN_FLOAT * max(len(stream.ranges) for stream in streams))
    while count not in tried:
        recorded.in_float[target] = count
        paths = _write(bundle, recorded, target)
        engines = {modality: OnnxRuntime(path, 1, exact=True) for modality, path in paths.items()}
        tried[count] = score = judge.score(engines)
        log.info(
            "%s for %s, %d tensor(s) in float: %s %.2f, against %.2f in FP32",
            *(name, target, count, judge.measure, score, judge.exact),
        )
        try:
            if judge.exact - score <= max_drop:
                for modality, engine in engines.items():
                    checks.check(new_graph("int8", target, modality), engine)
                return round(score, 2)
        except EdgeReidError:
            if count >= most:
                raise
        count = min(max(2 * count, count + 2), most)
    figures = ", ".join(f"{score:.1f} with {count}" for count, score in tried.items())
    raise EdgeReidError(
        f"{name} was not written: INT8 for {target} loses more than --max-drop {max_drop}. "
        f"Its {judge.measure} is {judge.exact:.1f} in FP32, but {figures} tensors in float"
    )


def _write(bundle: Bundle, recorded: Recorded, target: str) -> dict[Modality, Path]:
    example, paths = graph_input(bundle.manifest, drawn_samples(bundle.manifest.task)[0]), {}
    in_float = recorded.in_float.get(target, max(recorded.in_float.values(), default=0))
    for modality, stream in recorded.streams.items():
        paths[modality] = out = bundle.folder / new_graph("int8", target, modality).file
        quantise(
            bundle.float_graph(modality),
            stream.without(in_float),
            read_target(target),
            example,
            out,
        )
    return paths
