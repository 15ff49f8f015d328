"""python -m benchmarks.detectors DATA: time and precision, beside YOLOX-nano and Intel 0013."""

from statistics import mean

from benchmarks.common import SEQUENCES, race, start, table, ways_to_run
from benchmarks.peers import peer_detector
from edge_reid import Detector
from edge_reid.data.mot import sequence_scenes
from edge_reid.data.scenes import read_scenes
from edge_reid.evaluate.detection import MIN_SCORE, evaluate_detection
from edge_reid.images import read_image

data = start()
videos = [sequence_scenes(data / "video" / name) for name in SEQUENCES]
# Everyday photos: one copy of each COCO-named original, all of which the recipes leave out.
photos = {
    scene.original: scene
    for scene in read_scenes(data / "people" / "capston2")
    if scene.path.name.startswith("0000")
}
models = {
    (f"ours {precision.upper()}", "OpenVINO"): Detector(min_score=MIN_SCORE, precision=precision)
    for precision in ("int8", "fp32")
}
for name in ("YOLOX-nano", "Intel 0013"):
    ways = ways_to_run(Detector, peer_detector(data, name), min_score=MIN_SCORE)
    models |= {(name, way): run for way, run in ways.items()}
times = race(models, [read_image(scene.path) for scenes in videos for scene in scenes[:10]])

rows = []
for name in dict.fromkeys(name for name, _ in models):
    fastest = min((key for key in models if key[0] == name), key=times.get)
    *scores, everyday = (
        evaluate_detection(models[fastest], s)["AP"] for s in (*videos, photos.values())
    )
    ratio = times[fastest] / times["ours INT8", "OpenVINO"]
    rows.append(
        [*fastest, f"{times[fastest]:.2f}", f"{ratio:.1f}x", *scores, mean(scores), everyday]
    )
table(
    [
        "model",
        "fastest on",
        "ms a frame",
        "against ours",
        *SEQUENCES,
        "mean",
        f"{len(photos)} photos",
    ],
    rows,
)
