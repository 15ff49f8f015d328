"""python -m benchmarks.follow DATA: following each person who is there for five seconds or more.

Following starts at the first settled track that lies on the person while they are half visible.
"""

from collections import Counter

import numpy as np

from benchmarks.common import SEQUENCES, start, table
from edge_reid import Pipeline
from edge_reid import boxes as geometry
from edge_reid.data.mot import Rows, frame_rate, read_truth
from edge_reid.evaluate.sequences import sequence_frames

_SAME, _APART = 0.5, 0.2  # IoU with the person: on them, and clearly off them
_PAN_SECONDS = 8
# PETS09-S2L1 gives a new ID to each actor who comes back. Which IDs are one actor: model-labelled.
_RETURNS = {5: 9, 14: 15, 18: 15, 8: 15, 1: 19, 2: 13, 6: 10, 3: 11, 4: 12}


def read_actors(folder):
    truth = read_truth(folder)
    for rows in truth.values() if folder.name == "PETS09-S2L1" else ():
        rows.table[:, 1] = [_RETURNS.get(person, person) for person in rows.ids.tolist()]
    return truth


def looking_away(folder):
    truth = read_actors(folder)
    for frame, scored in sequence_frames(folder, look_away=True):
        yield frame.image, frame.time, truth[frame.number] if scored else Rows(np.zeros((0, 9)))


def panning(folder):
    """A window of half the frame's width swings from side to side, as a turning robot sees."""
    truth = read_actors(folder)
    for frame, _ in sequence_frames(folder, look_away=False):
        height, width = len(frame.image), frame.image.shape[1] // 2
        left = round(width / 2 * (1 - np.cos(2 * np.pi * frame.time / _PAN_SECONDS)))
        rows = Rows(truth[frame.number].table - np.eye(9)[2] * left)
        inside = geometry.clip(rows.boxes, height, width)
        rows.table[:, 8] *= geometry.areas(inside) / geometry.areas(rows.boxes)
        rows.table[:, 2:6] = geometry.to_corners(inside)
        yield frame.image[:, left : left + width], frame.time, rows


def follow_everyone(folder, view):
    lengths = Counter(
        i for rows in read_actors(folder).values() for i in rows.ids[rows.counted].tolist()
    )
    wanted = {person for person, frames in lengths.items() if frames >= 5 * frame_rate(folder)}
    pipeline, followers, counts = Pipeline(), {}, Counter()
    for image, time, rows in view(folder):
        people = pipeline.process(image, time)
        showing = set(rows.ids[rows.counted & rows.half_visible].tolist()) & wanted
        for person in showing - {*followers}:
            overlaps = geometry.iou(rows.boxes[rows.ids == person], people.boxes)[0] * (
                people.person_ids >= 0
            )
            if overlaps.max(initial=0) >= _SAME:
                followers[person] = pipeline.follower(track_id=people.track_ids[overlaps.argmax()])
        for person, follower in followers.items():
            target, overlap = follower.update(people, *image.shape[:2]), 0
            if target.visible:
                overlaps = geometry.iou(np.array([target.box]), rows.boxes)[0]
                overlap = overlaps[rows.ids == person].max(initial=0)
                counts["wrong"] += overlap < _APART and overlaps.max(initial=0) >= _SAME
            counts["frames"] += person in rows.ids or target.visible
            counts["on"] += person in showing and overlap >= _SAME
        counts["showing"] += len(showing & {*followers})
    return counts + Counter(people=len(followers))


if __name__ == "__main__":
    videos = start() / "video"
    trials = {
        "look-away": sum(
            (follow_everyone(videos / name, looking_away) for name in SEQUENCES), Counter()
        ),
        "panning over MOT16-09": follow_everyone(videos / "MOT16-09", panning),
    }
    table(
        ["trial", "people", "wrong person, % of frames", "on target, % of half-visible frames"],
        (
            [name, c["people"], 100 * c["wrong"] / c["frames"], 100 * c["on"] / c["showing"]]
            for name, c in trials.items()
        ),
    )
