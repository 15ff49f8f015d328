"""Starting or resuming a run: from a folder of data to a checkpoint."""

import logging
import math
import time
from pathlib import Path

import torch
from msgspec.structs import replace

from edge_reid.data.scenes import has_boxes
from edge_reid.errors import EdgeReidError, first_line
from edge_reid.train.checkpoint import FILE_NAME, Checkpoint, Progress
from edge_reid.train.detector_task import DetectorTask
from edge_reid.train.embedder_task import EmbedderTask
from edge_reid.train.loop import Trainer
from edge_reid.train.networks import DetectorNet, EmbedderNet
from edge_reid.train.recipe import (
    AnyRecipe,
    DetectorRecipe,
    EmbedderRecipe,
    Schedule,
    differences,
    read_recipe,
)
from edge_reid.train.task import Task
from edge_reid.train.weights import Weights, read_weights

log = logging.getLogger(__name__)

_FINE_TUNING = Schedule(steps=600, learning_rate=2e-4, validate_every=200)


def train(
    data: Path,
    *,
    recipe: str | None = None,
    start: str | None = None,
    out: Path | None = None,
    steps: int | None = None,
    minutes: float = math.inf,
    device: str | None = None,
) -> tuple[Path, Progress]:
    """Train in the folder `out`, or go on with the run that is there. Returns its checkpoint.

    Args:
        recipe: A shipped name or a TOML file; by default, one that suits the labels in `data`.
        start: A shipped name, a bundle or a checkpoint to fine-tune.
        steps: Takes the place of the recipe's `schedule.steps`.
        minutes: Stop and save after so long.
    """
    deadline, chosen_device = time.monotonic() + 60 * minutes, _device(device)
    if not data.is_dir():
        raise EdgeReidError(f"{data}: no such folder")
    weights = read_weights(start) if start else None
    settings = read_recipe(recipe) if recipe else _default_recipe(data, weights)
    if steps:
        settings = replace(settings, schedule=replace(settings.schedule, steps=steps))
    if weights:
        settings = weights.fit(settings)
    elif settings.start:
        weights = read_weights(settings.start)
        weights.check_fits(settings)
    path = (out or Path("runs", Path(recipe).stem if recipe else data.resolve().name)) / FILE_NAME
    checkpoint = Checkpoint.load(path) if path.exists() else None
    if checkpoint:
        _check_same_run(path, checkpoint.progress, settings, start)

    torch.manual_seed(settings.schedule.seed)
    task = _task(settings, data, path.parent / "cache", pretrained=not (weights or checkpoint))
    if weights:
        task.network.load_state_dict(weights.tensors)
    progress = Progress(
        recipe=settings, fingerprint=task.fingerprint, started_from=start, data=str(data.resolve())
    )
    trainer = Trainer(task, progress, chosen_device)
    if checkpoint:
        if checkpoint.progress.fingerprint != task.fingerprint:
            raise EdgeReidError(f"{path} was trained on other data: give a new run another --out")
        log.info("resuming %s after step %d", path, checkpoint.progress.step)
        trainer.resume(checkpoint)
    return path, trainer.run(path, deadline)


def _default_recipe(data: Path, weights: Weights | None) -> AnyRecipe:
    if weights:
        return type(weights.recipe)(schedule=_FINE_TUNING, licence=weights.recipe.licence)
    return DetectorRecipe() if has_boxes(data) else EmbedderRecipe()


def _check_same_run(path: Path, old: Progress, recipe: AnyRecipe, start: str | None) -> None:
    """Only its length may change when a run is resumed."""
    same_length = replace(recipe.schedule, steps=old.recipe.schedule.steps)
    changes = differences(old.recipe, replace(recipe, schedule=same_length))
    if old.started_from != start:
        changes.append(f"--from was {old.started_from}, now {start}")
    if changes:
        raise EdgeReidError(
            f"{path} holds another run ({'; '.join(changes)}): give the new one another --out"
        )


def _task(recipe: AnyRecipe, data: Path, cache: Path, *, pretrained: bool) -> Task:
    pretrained &= recipe.network.pretrained
    if isinstance(recipe, EmbedderRecipe):
        embedder = EmbedderNet(replace(recipe.network, pretrained=pretrained))
        return EmbedderTask(recipe, embedder, data, cache)
    detector = DetectorNet(replace(recipe.network, pretrained=pretrained))
    return DetectorTask(recipe, detector, data, cache)


def _device(name: str | None) -> torch.device:
    try:
        return torch.zeros(
            1, device=name or ("cuda" if torch.cuda.is_available() else "cpu")
        ).device
    except (RuntimeError, AssertionError) as error:
        raise EdgeReidError(f"device {name}: {first_line(error)}") from error
