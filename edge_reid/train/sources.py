"""Reading a recipe's sources, with a teacher's boxes where their labels fall short."""

from collections import Counter
from fnmatch import fnmatch
from pathlib import Path

import numpy as np
from tqdm import tqdm

from edge_reid import boxes as geometry
from edge_reid.data.scenes import Scene, read_scenes
from edge_reid.errors import EdgeReidError
from edge_reid.images import read_image
from edge_reid.runtime.detector import Detector
from edge_reid.train.cache import cached
from edge_reid.train.recipe import Source

_SURE, _UNSURE = 0.6, 0.25  # between these scores a teacher's box is neither a hit nor a miss


def select_scenes(root: Path, source: Source) -> list[Scene]:
    """The pictures that a source asks for, with their own labels."""
    seen: Counter[str] = Counter()
    scenes = []
    for scene in read_scenes(root / source.path, source.person_class)[:: source.every]:
        seen[scene.original] += 1
        excluded = any(fnmatch(scene.path.name, pattern) for pattern in source.exclude)
        if not excluded and (source.copies is None or seen[scene.original] <= source.copies):
            scenes.append(scene)
    return scenes


def read_source(root: Path, source: Source, box_teacher: str | None, cache: Path) -> list[Scene]:
    """Like `select_scenes`, and with the box teacher's additions if the source wants them."""
    scenes = select_scenes(root, source)
    if not source.teacher_boxes:
        return scenes
    if box_teacher is None:
        raise EdgeReidError(f"source {source.path} wants teacher_boxes: set box_teacher")
    path = root / box_teacher
    teacher = Detector(path if path.exists() else box_teacher, min_score=_UNSURE)

    def complete_all() -> np.ndarray:
        progress = tqdm(scenes, f"teacher boxes for {source.path}", mininterval=1)
        tables = [_complete(scene, teacher) for scene in progress]
        return np.concatenate([np.insert(rows, 0, index, 1) for index, rows in enumerate(tables)])

    key = [teacher.manifest.model_id, *((scene.path, scene.boxes.tobytes()) for scene in scenes)]
    table = np.array(cached(cache, "boxes", key, complete_all))
    tables = np.split(table, np.searchsorted(table[:, 0], np.arange(1, len(scenes))))
    return [
        Scene(scene.path, rows[:, 1:5], rows[:, 5] > 0)
        for scene, rows in zip(scenes, tables, strict=True)
    ]


def _complete(scene: Scene, teacher: Detector) -> np.ndarray:
    """Rows of x1 y1 x2 y2 ignored: the labelled people, then the others that the teacher sees."""
    image = read_image(scene.path)
    labelled, found = scene.pixel_boxes(image), teacher(image)
    new = geometry.iou(found.boxes, labelled).max(1, initial=0) < 0.35
    boxes = np.concatenate([labelled, found.boxes[new]])
    ignored = np.concatenate([scene.ignored, found.scores[new] < _SURE])
    return np.column_stack([boxes, ignored]).astype(np.float32)
