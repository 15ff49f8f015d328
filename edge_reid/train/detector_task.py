"""Training the person detector."""

import logging
from functools import lru_cache, partial
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from edge_reid.arrays import Array
from edge_reid.data.scenes import hold_out_scenes
from edge_reid.evaluate.detection import MIN_SCORE, evaluate_detection
from edge_reid.images import read_image
from edge_reid.runtime import grid
from edge_reid.runtime.detector import detect
from edge_reid.train import ranks
from edge_reid.train.detection_loss import detection_losses
from edge_reid.train.mosaic import Labelled, compose
from edge_reid.train.networks import DetectorNet
from edge_reid.train.recipe import DetectorRecipe
from edge_reid.train.sources import read_source
from edge_reid.train.task import Batch, Task, fingerprint, infer

log = logging.getLogger(__name__)

_EMPTY_WEIGHT = 0.2  # how often a picture of nobody is drawn, against one of somebody
_KEPT_PIXELS = 1.3  # of a picture in memory, against the pixels that the detector runs at
_MOST_PEOPLE = 40  # on a canvas; bounds the memory of the loss


class DetectorTask(Task):
    network: DetectorNet

    def __init__(
        self, recipe: DetectorRecipe, network: DetectorNet, root: Path, cache: Path
    ) -> None:
        super().__init__()
        self.recipe, self.network = recipe, network
        self.pixels = recipe.network.height * recipe.network.width
        sources = [
            read_source(root, source, recipe.box_teacher, cache) for source in recipe.sources
        ]
        weights = {
            scene.path: source.weight * (1 if len(scene.boxes) else _EMPTY_WEIGHT)
            for source, scenes in zip(recipe.sources, sources, strict=True)
            for scene in scenes
        }
        everything = [scene for scenes in sources for scene in scenes]
        self.scenes, self.held_out = hold_out_scenes(everything, recipe.held_out)
        people = sum(len(scene.boxes) for scene in self.scenes)
        log.info(
            "training on %d pictures with %d people; held out: %d pictures",
            len(self.scenes),
            people,
            len(self.held_out),
        )
        self.fingerprint = fingerprint((scene.path.name, len(scene.boxes)) for scene in self.scenes)
        self._cumulative = np.cumsum([weights[scene.path] for scene in self.scenes])
        self._load = lru_cache(recipe.cached_images)(self._read)

    def batch(self, random: np.random.Generator) -> dict[str, Array]:
        def draw() -> Labelled:
            return self._load(
                int(self._cumulative.searchsorted(random.uniform(0, self._cumulative[-1])))
            )

        pictures = [compose(draw, self.recipe, random) for _ in range(self.recipe.batch)]
        most = min(_MOST_PEOPLE, max(1, *(len(rows) for _, rows in pictures)))
        people = np.zeros((len(pictures), most, 5), np.float32)
        for padded, (_, rows) in zip(people, pictures, strict=True):
            padded[: len(rows)] = rows[np.argsort(rows[:, 4], kind="stable")][:most]
        return {"frames": np.stack([frame for frame, _ in pictures]), "people": people}

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        output = ranks.spread(self.network, batch["frames"])
        cells = torch.tensor(
            grid.cells(self.recipe.canvas, self.recipe.canvas), device=output.device
        )
        return detection_losses(output, cells, batch["people"])

    def validate(self, network: nn.Module) -> tuple[dict[str, float], None]:
        run = partial(detect, partial(infer, network), pixels=self.pixels, min_score=MIN_SCORE)
        return evaluate_detection(run, self.held_out), None

    def _read(self, index: int) -> Labelled:
        scene = self.scenes[index]
        image = read_image(scene.path)
        boxes = scene.pixel_boxes(image)
        scale = (_KEPT_PIXELS * self.pixels / (image.shape[0] * image.shape[1])) ** 0.5
        if scale < 1:
            image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        return image, np.column_stack([boxes * min(scale, 1), scene.ignored])
