"""python -m benchmarks.embedders DATA [PLOT]: time and accuracy, beside Intel's and OSNet."""

import sys

from matplotlib.figure import Figure

from benchmarks.common import race, start, table, ways_to_run
from benchmarks.peers import peer_embedder
from edge_reid import Embedder
from edge_reid.data.layouts import open_layout
from edge_reid.evaluate.open_set import Trials
from edge_reid.evaluate.retrieval import embed_files, evaluate_retrieval, score_within
from edge_reid.images import read_image

OURS = ("nano", "small")
PEERS = ("Intel 0288", "Intel 0287", "Intel 0286", "OSNet x0.25")
SETS = {"Market-1501": "market1501", "WARD": "ward", "CUHK01": "crops/cuhk01"}


def plot(times, scores, path):
    figure = Figure(figsize=(11, 3.4), layout="constrained")
    for axes, name in zip(figure.subplots(1, len(SETS)), SETS, strict=True):
        for model in (model for model in times if "FP32" not in model):
            place, ours = (times[model], scores[model][name]["mAP"]), model.startswith(OURS)
            axes.scatter(*place, color="#2467b3" if ours else "#8a929c")
            axes.annotate(
                model.removesuffix(" INT8"),
                place,
                (0, 6),
                textcoords="offset points",
                ha="center",
                size=9,
            )
        axes.set(title=name, xscale="log", xlabel="ms a crop", ylabel="mAP")
        axes.set_xticks([0.25, 0.5, 1, 2, 4], ["0.25", "0.5", "1", "2", "4"])
        axes.minorticks_off()
        axes.margins(0.15)
    figure.savefig(path, dpi=90)


data = start()
market, *unseen = (open_layout(data / folder) for folder in SETS.values())
models = {
    (f"{name} {precision.upper()}", "OpenVINO"): Embedder(name, precision=precision)
    for name in OURS
    for precision in ("int8", "fp32")
}
for name in PEERS:
    ways = ways_to_run(Embedder, peer_embedder(data, name))
    models |= {(name, way): run for way, run in ways.items()}
raced = race(models, [[read_image(path)] for path in market.testing().paths[::20]])
fastest = {
    name: min((key for key in models if key[0] == name), key=raced.get) for name, _ in models
}
times, scores, open_sets = {name: raced[key] for name, key in fastest.items()}, {}, {}
print("Timed. Now the accuracy.\n", flush=True)

for name, key in fastest.items():
    scores[name] = {"Market-1501": evaluate_retrieval(models[key], market.protocols())}
    for title, layout in zip(list(SETS)[1:], unseen, strict=True):
        vectors = embed_files(models[key], crops := layout.testing())
        scores[name][title] = score_within(crops, vectors)
        if title == "WARD" and name.endswith("INT8"):
            open_sets[name] = Trials.make(crops, vectors).score(models[key].strangers)
table(
    ["model", "fastest on", "ms a crop", *SETS],
    (
        [
            *key,
            f"{times[name]:.2f}",
            *(f"{s['rank1']:.1f} / {s['mAP']:.1f}" for s in scores[name].values()),
        ]
        for name, key in fastest.items()
    ),
)
table(
    ["times as fast as", *PEERS],
    ([name, *(times[peer] / times[f"{name} INT8"] for peer in PEERS)] for name in OURS),
)
table(
    ["on WARD", *open_sets["nano INT8"]],
    ([name, *(f"{value:.3f}" for value in row.values())] for name, row in open_sets.items()),
)
if len(sys.argv) > 2:
    plot(times, scores, sys.argv[2])
