"""python -m benchmarks.scale DATA: a gallery of 10,000, and 100,000 frames of passers-by."""

import resource
import time
from itertools import count

import numpy as np

from benchmarks.common import race, start, table
from edge_reid import Gallery, Pipeline
from edge_reid.data.layouts import open_layout
from edge_reid.images import read_image
from edge_reid.media.sources import open_source
from edge_reid.train.augment import invent_outfit

data, random = start(), np.random.default_rng(0)
crops = [read_image(path) for path in open_layout(data / "market1501").training().paths[::20]]


def someone_new():
    return invent_outfit(*(crops[row] for row in random.integers(0, len(crops), 2)), random)


def passers_by(frames=100_000, stay=5):
    """A new, invented person every five frames, with boxes given. Memory is the process's peak."""
    pipeline, frame, began = Pipeline(), np.full((240, 320, 3), 114, np.uint8), time.perf_counter()
    for number in range(1, frames + 1):
        if number % stay == 1:
            frame[:] = 114
            left = int(random.integers(5, 250))
            frame[50:178, left : left + 64] = someone_new()
        pipeline.process(frame, number / 10, boxes=[(left, 50, left + 64, 178)])
        if number % (frames // 5) == 0:
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            yield number, f"{(time.perf_counter() - began) * 5000 / frames:.2f}", round(peak)
            began = time.perf_counter()


def running(gallery):
    pipeline, numbers = Pipeline(gallery=gallery), count()
    return lambda image: pipeline.process(image, next(numbers) / 10)


table(["frames", "ms a frame", "peak MB"], passers_by())
crowd = Gallery()
for number in range(10_000):
    crowd.add_look(f"person {number}", crowd.embedder([someone_new()])[0])
frames = [frame.image for frame in open_source(str(data / "video" / "PETS09-S2L1")).until(30)]
times = race({0: running(None), 10_000: running(crowd)}, frames)
table(["enrolled", "ms a frame"], ([size, f"{ms:.2f}"] for size, ms in times.items()))
