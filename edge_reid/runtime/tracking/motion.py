"""Where each track should be by now: one constant-velocity Kalman filter a row.

Noise is in units of the person's height and time is in seconds, so that one set of values serves
near and far people at any frame rate.
"""

import numpy as np

from edge_reid import boxes as geometry
from edge_reid.arrays import Array, Boxes

_BOX_NOISE = 0.04  # of a detected centre
_SIZE_NOISE = 0.1  # of the logarithm of a detected height
_ACCELERATION = 0.45
_FIRST_SPEED = 0.6  # how fast someone new may be moving
_SIZE_SECONDS = 0.12  # over which sizes are smoothed
_TAILS = 5.0  # degrees of freedom: boxes jump when people are half hidden

_CENTRE, _SIZE, _VELOCITY = slice(0, 2), slice(2, 4), slice(4, 6)
_VARIANCE, _COVARIANCE, _SPEED_VARIANCE, _UNSEEN = 6, 7, 8, 9


class Motion:
    def __init__(self) -> None:
        self._state = np.zeros((0, 10))

    @property
    def boxes(self) -> Boxes:
        return geometry.from_centres(self._state)

    @property
    def seconds_unseen(self) -> Array:
        return self._state[:, _UNSEEN]

    def add(self, boxes: Boxes) -> None:
        rows = np.zeros((len(boxes), 10))
        rows[:, :4] = geometry.to_centres(boxes)
        rows[:, _VARIANCE], rows[:, _SPEED_VARIANCE] = _BOX_NOISE**2, _FIRST_SPEED**2
        self._state = np.concatenate([self._state, rows])

    def keep(self, rows: Array) -> None:
        self._state = self._state[rows]

    def predict(self, seconds: float, camera_shift: Array) -> None:
        state, t, noise = self._state, seconds, _ACCELERATION**2
        state[:, _CENTRE] += t * state[:, _VELOCITY] + camera_shift
        carry = np.array([[1, 0, 0], [2 * t, 1, 0], [t * t, t, 1]])
        state[:, _VARIANCE:_UNSEEN] = state[:, _VARIANCE:_UNSEEN] @ carry
        state[:, _VARIANCE:] += (noise * t**3 / 3, noise * t**2 / 2, noise * t, t)

    def log_likelihoods(self, boxes: Boxes) -> Array:
        """(tracks, boxes): 0 for a box just where a well-known track should be, else less."""
        state, found = self._state[:, None], geometry.to_centres(boxes)
        variance = state[..., _VARIANCE] + _BOX_NOISE**2
        height = np.maximum(state[..., 3], found[:, 3])
        offsets = (found[:, :2] - state[..., _CENTRE]) ** 2
        growth = np.log(found[:, 2:] / state[..., _SIZE]) ** 2
        distance = (
            offsets[..., 0] / variance + offsets[..., 1] / (0.3 * variance + _BOX_NOISE**2)
        ) / height**2 + (0.15 * growth[..., 0] + growth[..., 1]) / (_SIZE_NOISE**2 + 0.1 * variance)
        likelihoods: Array = -(_TAILS + 3) / 2 * np.log1p(distance / _TAILS)
        return likelihoods - np.log(variance / _BOX_NOISE**2)

    def correct(self, rows: Array, boxes: Boxes) -> None:
        state, found = self._state[rows], geometry.to_centres(boxes)
        gains = state[:, _VARIANCE:_SPEED_VARIANCE] / (state[:, _VARIANCE, None] + _BOX_NOISE**2)
        error = found[:, :2] - state[:, _CENTRE]
        state[:, _CENTRE] += gains[:, :1] * error
        state[:, _VELOCITY] += gains[:, 1:] * error
        state[:, _SPEED_VARIANCE] -= gains[:, 1] * state[:, _COVARIANCE]
        state[:, _VARIANCE:_SPEED_VARIANCE] *= 1 - gains[:, :1]
        kept = np.exp(-state[:, _UNSEEN, None] / _SIZE_SECONDS)
        state[:, _SIZE] = kept * state[:, _SIZE] + (1 - kept) * found[:, 2:]
        state[:, _UNSEEN] = 0
        self._state[rows] = state
