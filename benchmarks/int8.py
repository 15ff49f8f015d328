"""python -m benchmarks.int8 VIDEO: INT8 against FP32 on each engine, and the kernels that run."""

from itertools import product

from benchmarks.common import race, start, table
from benchmarks.kernels import convolution_kernels
from edge_reid import Detector, Embedder
from edge_reid.boxes import cut_out
from edge_reid.media.sources import open_source
from edge_reid.runtime.bundle import Bundle
from edge_reid.runtime.engines import ENGINES

frames, detector = [frame.image for frame in open_source(str(start())).until(3)], Detector()
crops = [[crop] for frame in frames for crop in cut_out(frame, detector(frame).boxes)]
rows = []
for (name, kind, inputs), engine in product(
    [("nano", Embedder, crops), ("detector", Detector, frames)], ENGINES
):
    times = race({p: kind(name, engine=engine, precision=p) for p in ("fp32", "int8")}, inputs)
    kernels = convolution_kernels(Bundle.open(name), engine, "int8")
    speed = (
        f"{times['fp32']:.2f}",
        f"{times['int8']:.2f}",
        f"{times['fp32'] / times['int8']:.1f}x",
    )
    rows.append([name, engine, *speed, f"{kernels['integer']} of {kernels.total()}"])
table(["model", "engine", "FP32 ms", "INT8 ms", "gain", "integer convolutions"], rows)
