"""Enrols someone from the first seconds of a video or camera, then finds them by name.

python examples/find_again.py SOURCE FOLDER, where FOLDER/bundles is from `edgereid export`.
"""

import sys
from collections import Counter
from contextlib import closing
from pathlib import Path

from edge_reid import EdgeReidError, Embedder, Gallery, Pipeline
from edge_reid.media.outputs import Video
from edge_reid.media.sources import open_source
from edge_reid.shipped import DEFAULT_EMBEDDER

NAME = "Ana"
ENROL_SECONDS, CAMERA_SECONDS = 2, 30


def main(source_name: str, folder: Path) -> None:
    source = open_source(source_name)
    gallery = Gallery(embedder=Embedder(folder / "bundles" / DEFAULT_EMBEDDER))
    pipeline = Pipeline(gallery=gallery, detector=folder / "bundles" / "detector")
    heights, tracks, named, searched = Counter(), set(), 0, 0

    video = Video(folder / "demo.mp4", source.fps, real_time=source.live is not None)
    with closing(video):
        for frame in source.until(CAMERA_SECONDS if source.live else None):
            people = pipeline.process(frame.image, frame.time)
            video.write(frame, people)
            if gallery.names:
                searched += 1
                if NAME in people.names:
                    named += 1
                    track = people.track_ids[people.names.index(NAME)]
                    if track not in tracks:
                        print(f"{frame.time:5.1f} s  found {NAME}")
                    tracks.add(track)
                continue
            # Whoever has been the largest for the longest is enrolled.
            settled = people.track_ids[people.person_ids >= 0].tolist()
            for track, box in zip(people.track_ids.tolist(), people.boxes, strict=True):
                heights[track] += box[3] - box[1]
            if frame.time >= ENROL_SECONDS and settled:
                pipeline.enroll(NAME, track_id=max(settled, key=heights.get))
                print(f"{frame.time:5.1f} s  enrolled someone as {NAME}")
                # A new pipeline has no tracks, so only the gallery can bring the name back.
                pipeline = Pipeline(gallery=gallery, detector=pipeline.detector)

    if not gallery.names:
        raise EdgeReidError(f"{source.name}: nobody to enrol after the first {ENROL_SECONDS} s")
    print(
        f"{NAME} was named in {named} of the {searched} later frames. Watch {folder / 'demo.mp4'}"
    )


if __name__ == "__main__":
    try:
        main(sys.argv[1], Path(sys.argv[2]))
    except EdgeReidError as error:
        sys.exit(f"error: {error}")
