"""python -m benchmarks.trackeval_score SEQUENCE RESULTS: TrackEval's scores, to check ours by."""

import json
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import trackeval

sequence, results = map(Path, sys.argv[1:])
has_classes = (sequence / "gt" / "gt.txt").read_text().splitlines()[0].count(",") == 8
with TemporaryDirectory() as folder:
    (tracker := Path(folder, "ours", "data")).mkdir(parents=True)
    shutil.copyfile(results, tracker / f"{sequence.name}.txt")
    dataset = trackeval.datasets.MotChallenge2DBox(
        {
            "GT_FOLDER": str(sequence.parent),
            "TRACKERS_FOLDER": folder,
            "BENCHMARK": "MOT16" if has_classes else "MOT15",
            "SEQ_INFO": {sequence.name: None},
            "SKIP_SPLIT_FOL": True,
            "PRINT_CONFIG": False,
        }
    )
    frames = dataset.get_preprocessed_seq_data(
        dataset.get_raw_seq_data("ours", sequence.name), "pedestrian"
    )
hota = trackeval.metrics.HOTA().eval_sequence(frames)["HOTA"].mean()
idf1 = trackeval.metrics.Identity({"PRINT_CONFIG": False}).eval_sequence(frames)["IDF1"]
print(json.dumps({"HOTA": 100 * hota, "IDF1": 100 * idf1}))
