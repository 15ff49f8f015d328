"""python -m benchmarks.targets DATA: what each target's INT8 graph loses against FP32.

The graphs are those of a bare `edgereid export --target`, run here on ONNX Runtime in exact
integer arithmetic. That shows what rounding costs, not what a device's own kernels do.
"""

from functools import partial
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

from benchmarks.common import SEQUENCES, start, table
from edge_reid.data.layouts import open_layout
from edge_reid.data.mot import sequence_scenes
from edge_reid.evaluate.detection import MIN_SCORE, evaluate_detection
from edge_reid.evaluate.retrieval import evaluate_retrieval
from edge_reid.export.run import export
from edge_reid.files import sha256
from edge_reid.runtime.detector import detect
from edge_reid.runtime.embedder import embed
from edge_reid.runtime.engines import OnnxRuntime
from edge_reid.runtime.targets import targets


def score(engine, manifest):
    if manifest.task == "embedder":
        return evaluate_retrieval(lambda crops, _: embed(engine, manifest, crops), ward)["mAP"]
    find = partial(detect, engine, pixels=manifest.pixel_count, min_score=MIN_SCORE)
    return mean(evaluate_detection(find, scenes)["AP"] for scenes in videos)


data, rows = start(), []
ward = open_layout(data / "ward").protocols()
videos = [sequence_scenes(data / "video" / name) for name in SEQUENCES]
with TemporaryDirectory() as folder:
    for name in ("nano", "small", "detector"):
        bundle, scores = export(name, Path(folder), targets=list(targets())), {}
        files = {
            g.key: bundle.folder / g.file
            for g in bundle.manifest.graphs
            if g.file.endswith(".onnx") and g.precision != "fp16"
        }
        for path in {sha256(path): path for path in files.values()}.values():
            scores[sha256(path)] = score(OnnxRuntime(path, 1, exact=True), bundle.manifest)
        rows.append([name, *(scores[sha256(path)] for path in files.values())])
table(["mAP on WARD, or mean AP", *files], rows)
