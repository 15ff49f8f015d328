"""Boxes and labels on a copy of a frame."""

import colorsys

import cv2

from edge_reid.arrays import Image
from edge_reid.runtime.people import UNSETTLED, People

_FONT = cv2.FONT_HERSHEY_SIMPLEX
_GREY, _BLACK = (190, 190, 190), (0, 0, 0)


def annotate(frame: Image, people: People) -> Image:
    """Each person keeps one colour. Named people and the target get a heavier box."""
    picture, scale = frame.copy(), max(0.5, len(frame) / 1100)
    target = people.target.person_id if people.target else None
    rows = zip(
        people.boxes.astype(int).tolist(), people.person_ids.tolist(), people.names, strict=True
    )
    for (x1, y1, x2, y2), person, name in sorted(rows, key=lambda row: row[2] is not None):
        colour = _GREY if person == UNSETTLED else _colour(person)
        weight = 3 if name or person == target else 1
        cv2.rectangle(picture, (x1, y1), (x2, y2), colour, round(2 * scale * weight))
        if person != UNSETTLED:
            # OpenCV's font has only ASCII, so other names show as the end of the ID.
            text = name if name and name.isascii() else f"#{person % 10000:04}"
            (width, height), descent = cv2.getTextSize(text, _FONT, scale, 1)
            base = max(y1, height + descent + 2)
            cv2.rectangle(
                picture, (x1, base - height - descent - 2), (x1 + width + 4, base), colour, -1
            )
            cv2.putText(
                picture, text, (x1 + 2, base - descent), _FONT, scale, _BLACK, 1, cv2.LINE_AA
            )
    return picture


def _colour(person: int) -> tuple[int, ...]:
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb(person % 359 / 359, 0.65, 1))
