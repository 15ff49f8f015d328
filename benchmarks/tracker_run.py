"""One pipeline over one sequence, in a process of its own; `benchmarks.pipeline` calls it.

python -m benchmarks.tracker_run DATA SEQUENCE TRACKER LOOK_AWAY OUT prints its timings as JSON,
and writes MOT text to OUT. BoxMOT is AGPL, so it is run from an environment of its own.
"""

import json
import resource
import sys
import time
from pathlib import Path

import numpy as np

from edge_reid import Detector, Embedder, Pipeline
from edge_reid import boxes as geometry
from edge_reid.evaluate.sequences import sequence_frames
from edge_reid.runtime.engines import limit_threads

BOXMOT = {
    "BoT-SORT": {},
    "BoT-SORT, long memory": {"track_buffer": 1000, "proximity_thresh": 1},
    "ByteTrack": None,
}


def ours(embedder, engine):
    pipeline = Pipeline(embedder=embedder, engine=engine)

    def process(frame):
        people = pipeline.process(frame.image, frame.time)
        settled = people.person_ids >= 0
        return people.person_ids[settled], people.boxes[settled]

    return process


def boxmot(data, settings):
    """Over YOLOX-nano and OSNet x0.25, on OpenVINO in FP32."""
    import torch
    from boxmot import BotSort, ByteTrack

    from benchmarks.peers import peer_detector, peer_embedder

    class Appearance:
        embed = Embedder(peer_embedder(data, "OSNet x0.25"), engine="openvino")

        def get_features(self, boxes, image):
            # One at a time: a second batch size would cost the peer time and memory.
            return np.concatenate([self.embed([crop]) for crop in geometry.cut_out(image, boxes)])

    torch.set_num_threads(1)
    detector = Detector(peer_detector(data, "YOLOX-nano"), min_score=0.1, engine="openvino")
    tracker = ByteTrack() if settings is None else BotSort(reid_model=Appearance(), **settings)

    def process(frame):
        found = detector(frame.image)
        rows = np.column_stack([found.boxes, found.scores, np.zeros(len(found))])
        tracks = np.asarray(tracker.update(rows.astype(np.float32), frame.image)).reshape(-1, 8)
        return tracks[:, 4], geometry.clip(tracks[:, :4], *frame.image.shape[:2])

    return process


def main(data, sequence, name, look_away, out):
    limit_threads(1)
    process = boxmot(data, BOXMOT[name]) if name in BOXMOT else ours(*name.split(" on "))
    seconds, rows, numbers, scored, first_result = [], [], {}, [], None
    for frame, counts in sequence_frames(data / "video" / sequence, look_away=look_away):
        began = time.perf_counter()
        ids, boxes = process(frame)
        seconds.append(time.perf_counter() - began)
        first_result = first_result or time.time()
        scored += [frame.number] * counts
        for person, box in zip(ids.tolist(), geometry.to_corners(boxes), strict=True):
            rows.append(
                [frame.number, numbers.setdefault(person, len(numbers) + 1), *box, 1, -1, -1, -1]
            )
    np.savetxt(out, rows, "%.7g", ",")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        json.dumps(
            {
                "ms": 1000 * np.mean(seconds[1:]),
                "first_result": first_result,
                "peak_mb": peak,
                "scored": scored,
            }
        )
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], sys.argv[3], sys.argv[4] == "True", sys.argv[5])
