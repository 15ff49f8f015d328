"""The model that is exported: a float graph, its manifest, and the original to compare with."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import msgspec
import onnx
from msgspec.structs import replace

from edge_reid.arrays import Array, Image
from edge_reid.errors import EdgeReidError, require
from edge_reid.images import resize_crop
from edge_reid.runtime.bundle import Bundle, Manifest, folder_name, is_bundle
from edge_reid.runtime.detector import detector_input
from edge_reid.runtime.engines import load_engine
from edge_reid.shipped import shipped_models


@dataclass(frozen=True)
class Source:
    manifest: Manifest  # with no graphs yet
    write_graph: Callable[[Path], object]
    reference: Callable[[Array], Array]
    data: Path | None = None  # what it was trained on, if that is known

    def prepare(self, image: Image) -> Array:
        """A picture as the batch that the graph takes."""
        if self.manifest.task == "detector":
            return detector_input(image, self.manifest.pixel_count)
        return resize_crop(image, self.manifest.height, self.manifest.width)[None]


def open_model(model: str) -> Source:
    """A shipped name, a bundle, a checkpoint or a run's folder."""
    if is_bundle(model):
        bundle = Bundle.open(model)
        if bundle.manifest.pixels != "uint8":
            raise EdgeReidError(f"{model}: a wrapped model runs as it is, and cannot be exported")
        graph = bundle.graph("fp32")
        manifest = replace(bundle.manifest, graphs=[], sha256={}, agreement={})
        return Source(
            manifest, partial(shutil.copyfile, graph), load_engine(graph, "onnxruntime", 1)
        )
    if not Path(model).exists():
        raise EdgeReidError(
            f"{model}: no such file, folder or shipped model ({', '.join(shipped_models())})"
        )
    require("timm", extra="train")
    return _from_checkpoint(Path(model))


def _from_checkpoint(path: Path) -> Source:
    from edge_reid.train.checkpoint import FILE_NAME, Checkpoint, checkpoint_path
    from edge_reid.train.recipe import EmbedderRecipe
    from edge_reid.train.task import infer
    from edge_reid.train.trace import model_id, trace
    from edge_reid.train.weights import Weights

    path = checkpoint_path(path)
    checkpoint = Checkpoint.load(path)
    progress, recipe = checkpoint.progress, checkpoint.progress.recipe
    weights = Weights(recipe, checkpoint.groups["network"])
    manifest = Manifest(
        name=folder_name(path.resolve().parent.name if path.name == FILE_NAME else path.stem),
        task="embedder" if isinstance(recipe, EmbedderRecipe) else "detector",
        model_id=model_id(weights),
        height=recipe.network.height,
        width=recipe.network.width,
        graphs=[],
        sha256={},
        strangers=progress.strangers,
        accuracy={name: round(score, 2) for name, score in progress.scores.items()},
        recipe=msgspec.to_builtins(recipe),
        data=recipe.data,
        licence=recipe.licence,
    )
    data = Path(progress.data) if progress.data and Path(progress.data).is_dir() else None
    return Source(
        manifest, partial(onnx.save, trace(weights)), partial(infer, weights.network()), data
    )
