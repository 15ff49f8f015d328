"""Scripted scenes for the real models: a person from the sample clip, in many outfits."""

import subprocess
import sys

import cv2
import numpy as np

RED, BLUE, GREEN, YELLOW = (40, 40, 220), (210, 90, 30), (60, 170, 40), (40, 220, 235)
WHITE, BLACK, PURPLE, ORANGE = (235, 235, 235), (25, 25, 25), (170, 40, 150), (20, 130, 250)
OUTFITS = [
    *((RED, BLUE), (WHITE, BLACK), (GREEN, WHITE), (BLACK, YELLOW), (BLUE, RED), (YELLOW, GREEN)),
    *(
        (PURPLE, BLACK),
        (ORANGE, WHITE),
        (BLACK, BLACK),
        (WHITE, RED),
        (BLUE, WHITE),
        (GREEN, BLACK),
    ),
]
LEFT, MIDDLE, RIGHT = (40, 200, 100, 350), (300, 200, 360, 350), (540, 200, 600, 350)


class Cast:
    def __init__(self, first_frame):
        self.figure = cv2.resize(
            first_frame[216:312, 248:290], (60, 150), interpolation=cv2.INTER_CUBIC
        )
        self.ground = cv2.resize(first_frame[340:576, 0:500], (640, 480))

    def crop(self, person, shot=0):
        grey = cv2.cvtColor(self.figure, cv2.COLOR_BGR2GRAY).astype(np.float32)
        body = cv2.GaussianBlur((grey < 110).astype(np.float32), (0, 0), 1)[..., None]
        body[:26] = body[138:] = 0
        top, legs = OUTFITS[person]
        colours = np.where(np.arange(150)[:, None, None] < 80, top, legs)
        dressed = body * colours * (0.75 + grey[..., None] / 300) + (1 - body) * self.figure
        random = np.random.default_rng([person, shot])
        dressed = np.roll(dressed, random.integers(-2, 3, 2), (0, 1)) * random.uniform(0.9, 1.1)
        return (dressed + random.normal(0, 2, dressed.shape)).clip(0, 255).astype(np.uint8)

    def crops(self, person, count=5, first=0):
        return [self.crop(person, shot) for shot in range(first, first + count)]

    def scene(self, placed, shot=0, height=480):
        """A frame with each person in their box; later ones stand in front."""
        frame = np.resize(self.ground, (height, 640, 3))
        for person, box in placed.items():
            x1, y1, x2, y2 = map(int, box)
            frame[y1:y2, x1:x2] = cv2.resize(self.crop(person, shot), (x2 - x1, y2 - y1))
        return frame

    def play(self, pipeline, placed, start, seconds, fps=10):
        """Each frame's result. `placed` is a dict, or a function of the time that gives one."""
        results = []
        for step in range(round(seconds * fps)):
            now = placed(step / fps) if callable(placed) else placed
            frame = self.scene(now, shot=100 + step)
            results.append(pipeline.process(frame, start + step / fps, boxes=list(now.values())))
        return results


def write_image(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix, image)[1].tobytes())
    return path


def command(*arguments):
    return [sys.executable, "-m", "edge_reid", *map(str, arguments)]


def edgereid(*arguments, **options):
    """Run the command, which must succeed."""
    result = subprocess.run(command(*arguments), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    return result


def refusal(*arguments, **options):
    """Run the command, which must fail with one line. Gives that line."""
    result = subprocess.run(command(*arguments), capture_output=True, text=True, **options)
    assert result.returncode != 0
    assert result.stderr.startswith("error: ") and result.stderr.count("\n") == 1, result.stderr
    return result.stderr
