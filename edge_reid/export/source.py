"""The model that is exported: float graphs, a manifest, and the original to compare with."""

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
from edge_reid.images import Modality
from edge_reid.runtime.bundle import Bundle, Manifest, folder_name, is_bundle
from edge_reid.runtime.detector import detector_input
from edge_reid.runtime.embedder import embedder_input
from edge_reid.runtime.engines import load_engine
from edge_reid.shipped import shipped_models


@dataclass(frozen=True)
class Stream:
    write_graph: Callable[[Path], object]
    reference: Callable[[Array], Array]


@dataclass(frozen=True)
class Source:
    manifest: Manifest  # with no graphs yet
    streams: dict[Modality, Stream]
    data: Path | None = None  # what it was trained on, if that is known


def graph_input(manifest: Manifest, image: Image) -> Array:
    """A picture as the batch that the graph takes."""
    if manifest.task == "detector":
        return detector_input(image, manifest.pixel_count)
    return embedder_input([image], manifest)


def open_model(model: str) -> Source:
    """A shipped name, a bundle, a checkpoint or a run's folder."""
    if is_bundle(model):
        bundle = Bundle.open(model)
        streams = {kind: _from_graph(bundle.float_graph(kind)) for kind in bundle.modalities}
        return Source(replace(bundle.manifest, graphs=[], sha256={}, agreement={}), streams)
    if not Path(model).exists():
        raise EdgeReidError(
            f"{model}: no such file, folder or shipped model ({', '.join(shipped_models())})"
        )
    require("timm", extra="train")
    return _from_checkpoint(Path(model))


def _from_graph(graph: Path) -> Stream:
    if graph.suffix != ".onnx":
        raise EdgeReidError(f"{graph}: an IR runs as it is; only ONNX can be exported")
    engine = load_engine(graph, "onnxruntime", 1)
    if engine.input_shape[0] not in (None, 1):
        raise EdgeReidError(f"{graph}: only a graph that takes a batch of one can be exported")
    return Stream(partial(shutil.copyfile, graph), engine)


def _from_checkpoint(path: Path) -> Source:
    from edge_reid.train.checkpoint import FILE_NAME, Checkpoint, checkpoint_path
    from edge_reid.train.recipe import EmbedderRecipe
    from edge_reid.train.task import infer
    from edge_reid.train.trace import trace
    from edge_reid.train.weights import Weights

    path = checkpoint_path(path)
    checkpoint = Checkpoint.load(path)
    progress, recipe = checkpoint.progress, checkpoint.progress.recipe
    weights = Weights(recipe, checkpoint.groups["network"])
    manifest = Manifest(
        name=folder_name(path.resolve().parent.name if path.name == FILE_NAME else path.stem),
        task="embedder" if isinstance(recipe, EmbedderRecipe) else "detector",
        model_id=weights.model_id,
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
    streams = {
        modality: Stream(partial(onnx.save, trace(stream)), partial(infer, stream.network()))
        for modality, stream in weights.streams().items()
    }
    known = progress.data and Path(progress.data).exists()
    return Source(manifest, streams, Path(progress.data) if known else None)
