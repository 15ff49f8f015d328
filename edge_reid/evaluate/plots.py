"""Pictures of scores. They need the `report` extra."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from edge_reid.arrays import Array, Image
from edge_reid.data.identities import LabelledCrops
from edge_reid.data.searches import Search
from edge_reid.evaluate.retrieval import Embedded, candidates, cosines
from edge_reid.images import encode_jpeg, read_image, resize_crop

_WHITE, _GREEN, _RED = (255, 255, 255), (60, 180, 60), (40, 40, 220)


def plot_similarities(same: Array, different: Array, threshold: float, path: Path) -> None:
    figure = Figure(figsize=(7, 3.5), layout="constrained")
    axes = figure.subplots()
    for values, label in ((different, "different people"), (same, "same person")):
        axes.hist(values, 70, range=(-0.4, 1), density=True, alpha=0.6, label=label)
    axes.axvline(threshold, color="black", label=f"min_similarity {threshold:.3f}")
    axes.set(xlabel="similarity", ylabel="density")
    axes.legend()
    figure.savefig(path, dpi=120)


def draw_retrieval(search: Search, models: Sequence[tuple[str, Embedded]], folder: Path) -> None:
    """RA Loss's two figures, with a panel for each model, and the first model's matches."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, draw in (("distances", _pair_distances), ("map", _feature_map)):
        figure = Figure(figsize=(4 * len(models), 3.4), layout="constrained")
        panels = figure.subplots(1, len(models), squeeze=False, sharey=name == "distances")[0]
        for axes, (title, vectors) in zip(panels, models, strict=True):
            axes.set_title(title, parse_math=False)
            draw(axes, search, vectors)
        figure.savefig(folder / f"{name}.png", dpi=100)
    (folder / "matches.jpg").write_bytes(encode_jpeg(_sheet(search, models[0][1])))


def _pair_distances(axes: Axes, search: Search, vectors: Embedded) -> None:
    edges, counts = np.linspace(0, 1.5, 76), np.zeros((2, 75))
    rows = cosines(vectors[search.queries], vectors[search.gallery])
    for scores, masks in zip(rows, candidates(search), strict=True):
        counts += [np.histogram(1 - scores[mask], 75, (0, 1.5))[0] for mask in masks]
    for count, label in zip(counts, ("same", "different"), strict=True):
        axes.stairs(count / max(count.sum(), 1), edges, fill=True, alpha=0.6, label=label)
    axes.set(xlabel="distance of a pair: 1 - cosine", ylabel="share of its kind")
    axes.legend()


def _feature_map(axes: Axes, search: Search, vectors: Embedded) -> None:
    """t-SNE of twenty identities, each in a colour."""
    from sklearn.manifold import TSNE

    chosen = np.random.default_rng(0).permutation(np.unique(search.queries.labels))[:20]
    both = LabelledCrops.join([search.queries, search.gallery])
    crops = both[np.concatenate([np.flatnonzero(both.labels == label)[:50] for label in chosen])]
    points = TSNE(perplexity=min(30, len(crops) / 3), random_state=0).fit_transform(vectors[crops])
    axes.scatter(
        points[:, 0],
        points[:, 1],
        s=8,
        c=np.unique(crops.labels, return_inverse=True)[1],
        cmap="tab20",
    )
    axes.set(xticks=[], yticks=[])


def _sheet(search: Search, vectors: Embedded, queries: int = 12, matches: int = 10) -> Image:
    """A row for each query: itself, then its nearest crops, in green if right and red if wrong."""
    gallery, every = vectors[search.gallery], -(-len(search.queries) // queries)
    rows = []
    for row, (right, wrong) in islice(enumerate(candidates(search)), 0, None, every):
        ranked = np.argsort(-gallery @ vectors[search.queries[row : row + 1]][0])
        tiles = [_tile(search.queries.paths[row], _WHITE)] + [
            _tile(search.gallery.paths[match], _GREEN if right[match] else _RED)
            for match in ranked[(right | wrong)[ranked]][:matches]
        ]
        rows.append(np.hstack(tiles + [np.zeros_like(tiles[0])] * (1 + matches - len(tiles))))
    return np.vstack(rows)


def _tile(path: Path, colour: tuple[int, int, int]) -> Image:
    crop = resize_crop(read_image(path), 128, 64)
    return cv2.copyMakeBorder(crop, 4, 4, 4, 4, cv2.BORDER_CONSTANT, value=colour)
