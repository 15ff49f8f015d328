"""The pipeline's results as ROS messages."""

import array
import math
from typing import Any

import numpy as np

from edge_reid import boxes as geometry
from edge_reid.arrays import Array, Image
from edge_reid.runtime.people import UNSETTLED, People, Target

_TORSO = np.array([0.3, 0.2, -0.3, -0.5])  # of a box's size, from its corners inwards


def detections(vision_msgs: Any, header: Any, people: People) -> Any:
    """`id` is the person ID. The hypotheses are "person" and, if they have one, their name."""
    found = []
    for row, (x, y, width, height) in enumerate(geometry.to_centres(people.boxes).tolist()):
        person, name = people.person_ids[row], people.names[row]
        one = vision_msgs.Detection2D(header=header, id="" if person == UNSETTLED else str(person))
        one.bbox.center.position.x, one.bbox.center.position.y = x, y
        one.bbox.size_x, one.bbox.size_y = width, height
        for label, score in (("person", people.scores[row]), (name, people.similarities[row])):
            if label:
                result = vision_msgs.ObjectHypothesisWithPose()
                result.hypothesis.class_id, result.hypothesis.score = label, float(score)
                one.results.append(result)
        found.append(one)
    return vision_msgs.Detection2DArray(header=header, detections=found)


def image_fields(picture: Image) -> dict[str, Any]:
    height, width = picture.shape[:2]
    data = array.array("B", picture.tobytes())  # rclpy would check any other type byte by byte
    return {"height": height, "width": width, "step": 3 * width, "encoding": "bgr8", "data": data}


def intrinsics(info: Any, width: int, height: int) -> Array | None:
    """fx, fy, cx and cy for a frame of this size; None from a camera that is not calibrated."""
    if not (info and info.k[0] > 0 and info.k[4] > 0 and info.width and info.height):
        return None
    return np.asarray(info.k)[[0, 4, 2, 5]] * np.array(
        [width / info.width, height / info.height] * 2
    )


def target_point(
    target: Target, size: tuple[int, int], camera: Array, depth: Array | None
) -> tuple[float, float, float]:
    """Their torso in the optical frame: x right, y down, z ahead, in metres."""
    assert target.box and target.range is not None and target.bearing is not None
    box = np.array(target.box)
    torso = box + _TORSO * np.tile(box[2:] - box[:2], 2)
    z = target.range * math.cos(target.bearing)
    if depth is not None:
        x1, y1, x2, y2 = (torso * np.tile(np.divide(depth.shape[::-1], size), 2)).astype(int)
        values = depth[y1 : y2 + 1, x1 : x2 + 1]
        if len(known := values[np.isfinite(values) & (values > 0)]):
            z = float(np.median(known))
    x, y = (((torso[:2] + torso[2:]) / 2 - camera[2:]) / camera[:2] * z).tolist()
    return x, y, z
