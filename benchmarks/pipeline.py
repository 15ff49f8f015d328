"""python -m benchmarks.pipeline DATA PEER_PYTHON: the whole loop, beside BoxMOT's trackers.

PEER_PYTHON is the interpreter of the environment that docs/results.md describes.
"""

import json
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

from benchmarks.common import SEQUENCES, start, table
from benchmarks.tracker_run import BOXMOT
from edge_reid.data.mot import read_mot, read_truth
from edge_reid.evaluate.tracking import score_tracking

OURS = ("small on openvino", "small on onnxruntime", "nano on openvino")


def measure(name, sequence, look_away, out):
    python, folder, began = (
        peer_python if name in BOXMOT else sys.executable,
        data / "video" / sequence,
        time.time(),
    )
    words = [python, "-m", "benchmarks.tracker_run", data, sequence, name, str(look_away), out]
    timings = json.loads(subprocess.check_output(words).splitlines()[-1])
    truth, reported = read_truth(folder), read_mot(out)
    scores = score_tracking(
        (truth[n], reported[n].ids, reported[n].boxes) for n in timings.pop("scored")
    )
    return timings | scores | {"start": timings["first_result"] - began}


data, peer_python, results, worst = start(), sys.argv[2], defaultdict(list), 0
with TemporaryDirectory() as scratch:
    out = Path(scratch, "results.txt")
    for sequence in SEQUENCES:
        for name in (*OURS, *BOXMOT):
            away, result = measure(name, sequence, True, out), measure(name, sequence, False, out)
            results[name].append(result | {"away": away["IDF1"]})
            if name == OURS[0]:
                words = [
                    peer_python,
                    "-m",
                    "benchmarks.trackeval_score",
                    data / "video" / sequence,
                    out,
                ]
                official = json.loads(subprocess.check_output(words).splitlines()[-1])
                worst = max(worst, *(abs(official[key] - result[key]) for key in official))

means = {
    name: {key: mean(row[key] for row in rows) for key in rows[0]} for name, rows in results.items()
}
table(
    [
        "pipeline",
        "ms a frame",
        "against ours",
        "HOTA",
        "IDF1",
        "look-away IDF1",
        "s to first result",
        "peak MB at 1080p",
    ],
    (
        [
            name,
            row["ms"],
            f"{row['ms'] / means[OURS[0]]['ms']:.1f}x",
            row["HOTA"],
            row["IDF1"],
            row["away"],
            f"{row['start']:.2f}",
            round(results[name][0]["peak_mb"]),
        ]
        for name, row in means.items()
    ),
)
table(
    ["HOTA / IDF1 / look-away IDF1", *SEQUENCES],
    (
        [name, *(f"{r['HOTA']:.1f} / {r['IDF1']:.1f} / {r['away']:.1f}" for r in rows)]
        for name, rows in results.items()
    ),
)
print(f"Our scores and TrackEval's differ by at most {worst:.3f}.")
