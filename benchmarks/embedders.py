"""python -m benchmarks.embedders DATA: time and accuracy, beside Intel's models and OSNet."""

from benchmarks.common import race, start, table, ways_to_run
from benchmarks.peers import peer_embedder
from edge_reid import Embedder
from edge_reid.data.identities import read_crops, read_test_crops
from edge_reid.evaluate.open_set import Trials
from edge_reid.evaluate.retrieval import embed_files, evaluate_retrieval, score_within
from edge_reid.images import read_image

PEERS = ("Intel 0288", "Intel 0287", "OSNet x0.25")

data = start()
market, ward = read_test_crops(data / "market1501"), read_crops(data / "ward")
models = {
    ("nano INT8", "OpenVINO"): Embedder(),
    ("nano FP32", "OpenVINO"): Embedder(precision="fp32"),
}
for name in PEERS:
    models |= {
        (name, way): run for way, run in ways_to_run(Embedder, peer_embedder(data, name)).items()
    }
times = race(models, [[read_image(path)] for path in market[0].paths[::20]])

rows = []
for name in dict.fromkeys(name for name, _ in models):
    fastest = min((key for key in models if key[0] == name), key=times.get)
    vectors = embed_files(models[fastest], ward)
    scores = [
        evaluate_retrieval(models[fastest], *market),
        score_within(ward, vectors),
    ]
    ratio = times[fastest] / times["nano INT8", "OpenVINO"]
    accuracy = (f"{score['rank1']:.1f} / {score['mAP']:.1f}" for score in scores)
    rows.append([*fastest, f"{times[fastest]:.2f}", f"{ratio:.1f}x", *accuracy])
    if name == "nano INT8":
        open_set = Trials.make(ward, vectors).score(models[fastest].strangers)
table(["model", "fastest on", "ms a crop", "against ours", "Market-1501", "WARD"], rows)
table(list(open_set), [[f"{value:.3f}" for value in open_set.values()]])
