"""Training an embedder: identity cross-entropy, RA Loss and, if there is one, a teacher."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from torch import Tensor, nn
from torch.nn import functional

from edge_reid.arrays import Array, Image
from edge_reid.data.identities import read_training_crops
from edge_reid.evaluate.open_set import Trials
from edge_reid.evaluate.retrieval import embed_files, score_within
from edge_reid.images import read_image, resize_crop
from edge_reid.runtime.threshold import Strangers
from edge_reid.train.augment import reframe, relight
from edge_reid.train.cache import cached
from edge_reid.train.distillation import Distillation
from edge_reid.train.losses import RelationAwareLoss
from edge_reid.train.networks import EmbedderNet
from edge_reid.train.recipe import EmbedderRecipe
from edge_reid.train.sampler import IdentitySampler
from edge_reid.train.task import Batch, Task, fingerprint, infer

log = logging.getLogger(__name__)


class EmbedderTask(Task):
    network: EmbedderNet

    def __init__(
        self, recipe: EmbedderRecipe, network: EmbedderNet, root: Path, cache: Path
    ) -> None:
        super().__init__()
        self.recipe, self.network = recipe, network
        training, self.held_out = read_training_crops(root).hold_out(recipe.held_out)
        log.info("training on %s; held out: %s", training, self.held_out)
        files = [(path.relative_to(root), path.stat().st_size) for path in training.paths]
        self.fingerprint = fingerprint(files)
        self.crops = cached(
            cache,
            "crops",
            [self.fingerprint, recipe.network.height, recipe.network.width],
            lambda: self._stack([read_image(path) for path in training.paths]),
        )
        names, self.labels = np.unique(training.labels, return_inverse=True)
        self.sampler = IdentitySampler(
            self.labels, recipe.identities_per_batch, recipe.images_per_identity
        )
        self.classifier = nn.Linear(recipe.network.dimensions, len(names), bias=False)
        nn.init.normal_(self.classifier.weight, std=0.001)
        ra = recipe.losses.ra
        self.relation_aware = RelationAwareLoss(ra.alpha, ra.beta, ra.micro_weight, ra.spread)
        self.distillation = (
            Distillation(recipe, recipe.teacher, root, self.crops, cache)
            if recipe.teacher
            else None
        )

    def batch(self, random: np.random.Generator) -> dict[str, Array]:
        """Labelled crops first, then any unlabelled ones."""
        rows = self.sampler.draw(random)
        crops, batch = self.crops[rows], {"labels": self.labels[rows]}
        if teacher := self.distillation:
            extra = teacher.draw(random)
            crops = np.concatenate([crops, teacher.crops[extra]])
            batch["targets"] = np.concatenate(
                [teacher.labelled_targets[rows], teacher.targets[extra]]
            )
        framed = [
            reframe(crop, crops[other], self.recipe.framing, random)
            for crop, other in zip(crops, random.permutation(len(crops)), strict=True)
        ]
        return batch | {"crops": np.stack([relight(c, self.recipe.light, random) for c in framed])}

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        features, labels, weights = (
            self.network.features(batch["crops"]),
            batch["labels"],
            self.recipe.losses,
        )
        labelled = features[: len(labels)]
        identity = functional.cross_entropy(
            self.classifier(labelled).float(), labels, label_smoothing=weights.label_smoothing
        )
        losses = {
            "identity": weights.cross_entropy * identity,
            "ra": weights.ra.weight * self.relation_aware(labelled, labels),
        }
        if self.distillation:
            losses |= self.distillation.losses(functional.normalize(features), batch["targets"])
        return losses

    def validate(self, network: nn.Module) -> tuple[dict[str, float], Strangers]:
        crops = self.held_out
        vectors = embed_files(lambda images: infer(network, self._stack(images)), crops)
        return score_within(crops, vectors), Trials.make(crops, vectors).fit()

    def _stack(self, crops: Sequence[Image]) -> Array:
        size = self.recipe.network
        return np.stack([resize_crop(crop, size.height, size.width) for crop in crops])
