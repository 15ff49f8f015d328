"""python -m benchmarks.int8 VIDEO: INT8 against FP32 on each engine, and the kernels that run."""

from itertools import product

from benchmarks.common import race, start, table
from edge_reid import Detector, Embedder
from edge_reid.bench.kernels import convolutions
from edge_reid.boxes import cut_out
from edge_reid.export.source import graph_input
from edge_reid.media.sources import open_source
from edge_reid.runtime.engines import CPU_ENGINES

frames, detector = [frame.image for frame in open_source(str(start())).until(3)], Detector()
crops = [[crop] for frame in frames for crop in cut_out(frame, detector(frame).boxes)]
rows = []
models = [("nano", Embedder, crops), ("small", Embedder, crops), ("detector", Detector, frames)]
for (name, kind, inputs), engine in product(models, CPU_ENGINES):
    ways = {
        precision: kind(name, engine=engine, precision=precision) for precision in ("fp32", "int8")
    }
    times, model = race(ways, inputs), ways["int8"]
    shape = graph_input(model.manifest, frames[0]).shape
    kernels = convolutions(model.choice, model.engine, shape)
    speed = (
        f"{times['fp32']:.2f}",
        f"{times['int8']:.2f}",
        f"{times['fp32'] / times['int8']:.1f}x",
    )
    rows.append([name, engine, *speed, f"{kernels['int8']} of {kernels.total()}"])
table(["model", "engine", "FP32 ms", "INT8 ms", "gain", "integer convolutions"], rows)
