"""How far the whole picture moved since the last frame, as when the robot turns."""

import cv2
import numpy as np

from edge_reid.arrays import Array, Boxes, Image
from edge_reid.images import resize

_HEIGHT, _WIDTH = 96, 128  # of the grey picture that is followed
_POINTS = np.mgrid[10:_WIDTH:18, 10:_HEIGHT:19].reshape(2, -1).T.astype(np.float32, order="C")
_FEWEST_POINTS = 6
_AGREEMENT = 1.0  # pixels between a point's move and the median one


class CameraMotion:
    def __init__(self) -> None:
        self._last: Array | None = None

    def shift(self, frame: Image, people: Boxes) -> Array:
        """The background's move in frame pixels; zero when its points do not agree on one."""
        grey = cv2.pyrDown(cv2.cvtColor(resize(frame, 2 * _HEIGHT, 2 * _WIDTH), cv2.COLOR_BGR2GRAY))
        last, self._last = self._last, grey
        scale = np.array([frame.shape[1] / _WIDTH, frame.shape[0] / _HEIGHT])
        places = (_POINTS * scale)[:, None]
        points = _POINTS[~((places > people[:, :2]) & (places < people[:, 2:])).all(2).any(1)]
        if last is None or len(points) < _FEWEST_POINTS:
            return np.zeros(2)
        moved, found, _ = cv2.calcOpticalFlowPyrLK(
            last, grey, points, None, winSize=(8, 8), maxLevel=2, criteria=(3, 6, 0.05)
        )
        moves = (moved - points)[found.ravel() > 0]
        if len(moves) < _FEWEST_POINTS:
            return np.zeros(2)
        median: Array = np.sort(moves, 0)[len(moves) // 2]
        agreeing = (np.abs(moves - median).max(1) < _AGREEMENT + 0.2 * np.abs(median).max()).sum()
        return median * scale if 2 * agreeing > len(moves) else np.zeros(2)
