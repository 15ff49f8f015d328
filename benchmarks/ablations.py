"""python -m benchmarks.ablations DATA OUT ra|hc|osm: each method against its baselines.

Every run of a study has the same steps and starting weights, and no teacher. It is scored once, at
its last step, on Market-1501's test part. Run it again to resume.
"""

import json
import sys
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
import torch

from benchmarks.common import start, table
from benchmarks.simulate import with_infrared, with_wrong_labels
from edge_reid.data.layouts import open_layout
from edge_reid.data.tables import read_table
from edge_reid.evaluate.retrieval import evaluate_retrieval
from edge_reid.train.embedder_task import LEAST_TRUSTED
from edge_reid.train.recipe import read_recipe
from edge_reid.train.run import train
from edge_reid.train.task import embed
from edge_reid.train.weights import read_weights

STEPS = 1200
NO_RA = {"ra": {"weight": 0}}


def changed(recipe, **tables):
    """A recipe's fields, with some keys of some tables replaced."""
    fields = msgspec.to_builtins(read_recipe(recipe)) if recipe else {"task": "embedder"}
    return _without_none(fields | {name: fields.get(name, {}) | tables[name] for name in tables})


def _without_none(fields):
    if not isinstance(fields, dict):
        return fields
    return {key: _without_none(value) for key, value in fields.items() if value is not None}


def run(name, fields, data, tested_on, seed):
    folder = out / f"{name}, seed {seed}"
    if not (scores := folder / "scores.json").exists():
        folder.mkdir(parents=True, exist_ok=True)
        schedule = fields.get("schedule", {}) | {"steps": STEPS, "seed": seed}
        (recipe := folder / "recipe.toml").write_bytes(
            msgspec.toml.encode(fields | {"schedule": schedule})
        )
        checkpoint, _ = train(data, recipe=str(recipe), out=folder)
        network = read_weights(str(checkpoint)).network().to(memory_format=torch.channels_last)
        found = evaluate_retrieval(partial(embed, network), open_layout(tested_on).protocols())
        scores.write_text(json.dumps(found))
    return json.loads(scores.read_text())


def study(runs, seeds, keys):
    """`runs` are (fields, training data, test data) by name."""
    results = {name: [run(name, *runs[name], seed) for seed in range(seeds)] for name in runs}

    def cell(name, key):
        values = [result[key] for result in results[name]]
        return f"{np.mean(values):.1f}" + f" ({min(values):.1f} to {max(values):.1f})" * (seeds > 1)

    table(["run", *keys], ([name, *(cell(name, key) for key in keys)] for name in runs))


def relation_aware():
    runs = {
        "cross-entropy": changed(None, losses=NO_RA),
        "with triplet": changed(None, losses=NO_RA | {"triplet": {}}),
        "with macro": changed(None, losses={"ra": {"micro_weight": 0}}),
        "with macro and micro": changed(None),
        "ResNet-18, cross-entropy": changed(
            None, losses=NO_RA, network={"backbone": "resnet18.a1_in1k"}
        ),
    }
    study({name: (runs[name], market, market) for name in runs}, 2, ["rank1", "mAP"])


def hetero_center():
    data = with_infrared(market, out)
    losses = {
        "cross-entropy": NO_RA | {"hetero_center": 0},
        "with HC": NO_RA,
        "with RA": {"hetero_center": 0},
        "with RA and HC": {},
    }
    runs = {name: changed("tslfn-compact", losses=losses[name]) for name in losses}
    runs = {f"two streams, {name}": (runs[name] | {"start": "nano"}, data, data) for name in runs}
    study(runs, 1, ["rank1", "rank10", "mAP"])


def soft_mining():
    losses = {
        "fixed pairs": {"soft_mining": {"pairs": "fixed"}, "attention": None},
        "all pairs": {"soft_mining": {"pairs": "all"}, "attention": None},
        "OSM": {"attention": None},
        "OSM and CAA": {},
    }
    sets = {"clean": market, "noisy": with_wrong_labels(market, out)}
    runs = {
        f"{name}, {kind}": (changed("osm-caa", losses=losses[name]), sets[kind], market)
        for kind in sets
        for name in losses
    }
    study(runs, 1, ["rank1", "rank5", "mAP"])
    rows = read_table(out / "OSM and CAA, noisy, seed 0" / LEAST_TRUSTED, ["path"]).values()
    wrong = np.array([not Path(row["path"]).name.startswith(row["identity"]) for row in rows])
    share = 100 * wrong[: wrong.sum()].mean()
    print(f"Of the {wrong.sum()} least trusted crops, {share:.1f}% have a wrong label.")


market, out = start() / "market1501", Path(sys.argv[2])
torch.set_num_threads(1)
{"ra": relation_aware, "hc": hetero_center, "osm": soft_mining}[sys.argv[3]]()
