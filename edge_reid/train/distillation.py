"""A teacher's vectors for the labelled crops, and for unlabelled and invented ones."""

import logging
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from edge_reid import boxes as geometry
from edge_reid.arrays import Array, Image, Vectors
from edge_reid.data.scenes import Scene
from edge_reid.errors import EdgeReidError
from edge_reid.images import read_image, resize_crop
from edge_reid.runtime.bundle import Bundle, is_bundle
from edge_reid.runtime.embedder import Embedder
from edge_reid.runtime.foreign import wrap
from edge_reid.train.augment import invent_outfit
from edge_reid.train.cache import cached
from edge_reid.train.recipe import EmbedderRecipe, Teacher
from edge_reid.train.sources import read_source, select_scenes
from edge_reid.train.task import embed
from edge_reid.train.weights import read_weights

log = logging.getLogger(__name__)

_CHUNK = 256
_MIN_HEIGHT = 64  # of a person cut out of a scene, in pixels
_MIN_TALLNESS = 1.4  # height over width: below it, a box holds a face or a group


class Distillation:
    """Cached crops and targets, and the loss that draws a student to them."""

    def __init__(
        self, recipe: EmbedderRecipe, settings: Teacher, root: Path, labelled: Array, cache: Path
    ) -> None:
        self.settings = settings
        teacher, model_id = _load_teacher(settings, root)
        if (dimensions := len(teacher([labelled[0]])[0])) != recipe.network.dimensions:
            raise EdgeReidError(f"set network.dimensions to the teacher's {dimensions}")
        files = [scene.path for source in settings.crops for scene in select_scenes(root, source)]
        scenes = [
            scene
            for source in settings.scenes
            for scene in read_source(root, source, recipe.box_teacher, cache)
        ]

        def gather() -> Array:
            height, width = labelled.shape[1:3]
            real = [resize_crop(crop, height, width) for crop in _unlabelled(files, scenes)]
            return _with_invented(real, labelled, settings.synthetic)

        def targets(crops: Array, name: str) -> Array:
            starts = tqdm(range(0, len(crops), _CHUNK), f"teacher on {name} crops", mininterval=1)
            chunks = [teacher(list(crops[start : start + _CHUNK])) for start in starts]
            return np.concatenate([np.zeros((0, dimensions), np.float32), *chunks])

        key: list[object] = [model_id, labelled.shape, labelled[:, ::16, ::16].tobytes()]
        self.labelled_targets = cached(cache, "targets", key, lambda: targets(labelled, "labelled"))
        key += [settings.synthetic, *files, *((s.path, s.boxes.tobytes()) for s in scenes)]
        self.crops = cached(cache, "unlabelled", key, gather)
        self.targets = cached(cache, "targets", key, lambda: targets(self.crops, "unlabelled"))
        log.info(
            "teacher: %d unlabelled crops, %d of them invented", len(self.crops), settings.synthetic
        )

    def draw(self, random: np.random.Generator) -> Array:
        """Rows of the unlabelled crops for one batch."""
        count = len(self.crops)
        return random.integers(0, count, self.settings.batch if count else 0)

    def losses(self, vectors: Tensor, targets: Tensor) -> dict[str, Tensor]:
        with torch.autocast(vectors.device.type, enabled=False):
            pairs = (vectors @ vectors.T - targets @ targets.T).square().mean()
        return {
            "teacher": self.settings.weight * (1 - (vectors * targets).sum(1)).mean(),
            "pairs": self.settings.pairs_weight * pairs,
        }


def _load_teacher(settings: Teacher, root: Path) -> tuple[Callable[[list[Image]], Vectors], str]:
    """The teacher, and the ID of its weights."""
    if settings.model is None:
        raise EdgeReidError("the recipe's teacher has no model: name one there, or give --from")
    path = root / settings.model
    model = str(path) if path.exists() else settings.model
    if not settings.pixels and not is_bundle(model):
        weights = read_weights(model)
        return partial(embed, weights.network()), weights.model_id
    bundle = wrap(path, "embedder", settings.pixels) if settings.pixels else Bundle.open(model)
    teacher = Embedder(bundle, precision="fp32", threads=torch.get_num_threads())
    return teacher, bundle.manifest.model_id


def _unlabelled(files: list[Path], scenes: list[Scene]) -> Iterator[Image]:
    yield from map(read_image, files)
    for scene in tqdm(scenes, "cutting out people", mininterval=1):
        if len(scene.boxes):
            image = read_image(scene.path)
            boxes = geometry.clip(scene.pixel_boxes(image), *image.shape[:2])[~scene.ignored]
            widths, heights = geometry.sizes(boxes).T
            usable = (heights >= np.maximum(_MIN_HEIGHT, _MIN_TALLNESS * widths)) & (widths > 8)
            yield from geometry.cut_out(image, boxes[usable])


def _with_invented(real: list[Image], labelled: Array, count: int) -> Array:
    """The real unlabelled crops, then `count` outfits made from them and the labelled ones."""
    crops = np.empty((len(real) + count, *labelled.shape[1:]), np.uint8)
    for row, crop in enumerate(real):
        crops[row] = crop
    material, random = [*real, *labelled], np.random.default_rng(0)
    for row in range(len(real), len(crops)):
        top, bottom = random.integers(0, len(material), 2)
        crops[row] = invent_outfit(material[top], material[bottom], random)
    return crops
