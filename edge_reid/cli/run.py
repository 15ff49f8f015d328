"""The on-device loop."""

import re
import signal
import threading
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, echo

from edge_reid.cli import options
from edge_reid.errors import EdgeReidError

if TYPE_CHECKING:
    from edge_reid.media.sources import Source
    from edge_reid.runtime.pipeline import Pipeline

File = Path | None
_STAGES = ("read", "detect", "embed", "track", "identify", "write")


def run(
    source: Annotated[
        str,
        Argument(
            help="A video, a folder, 0, /dev/video0, rtsp://..., picamera, jetson or gst:PIPELINE."
        ),
    ],
    model: options.Model = None,
    detector: Annotated[
        str | None, Option(help="A shipped name, a bundle, a YOLO or SSD graph, or a MOT det.txt.")
    ] = None,
    gallery: Annotated[File, Option(help="The SQLite file of the enrolled people.")] = None,
    engine: options.Engine = None,
    precision: options.Precision = None,
    threads: options.Threads = 1,
    follow: Annotated[str | None, Option(help="An enrolled name to report as the target.")] = None,
    follow_track: Annotated[int | None, Option(help="Or the person of this track.")] = None,
    fov: Annotated[float, Option(help="The horizontal field of view, in degrees.")] = 70,
    jsonl: Annotated[File, Option(help="One JSON line a frame; - is standard output.")] = None,
    mot: Annotated[File, Option(help="MOTChallenge text.")] = None,
    video: Annotated[File, Option(help="An annotated video.")] = None,
    size: Annotated[str | None, Option(help="WIDTHxHEIGHT of the frames.")] = None,
    fps: Annotated[float | None, Option(help="The frame rate of the camera or files.")] = None,
    rotate: Annotated[int, Option(help="Degrees clockwise.")] = 0,
    seconds: Annotated[float | None, Option(help="Stop after so much of the source.")] = None,
    min_similarity: options.MinSimilarity = None,
    keep_visitors: Annotated[
        bool, Option("--keep-visitors", help="At the end, store unnamed people in the gallery.")
    ] = False,
) -> None:
    """Detect, track and identify the people in a video or from a camera."""
    from edge_reid import Embedder, Gallery, Pipeline
    from edge_reid.data.mot import read_mot
    from edge_reid.media import outputs
    from edge_reid.media.sources import open_source

    _check_files([source, detector, gallery], [jsonl, mot, video])
    if keep_visitors and not gallery:
        raise EdgeReidError("--keep-visitors needs a --gallery")
    frames = open_source(source, size=_size(size), fps=fps, rotate=rotate, threads=threads)
    given = read_mot(Path(detector)) if detector and detector.endswith(".txt") else None
    embedder = Embedder(model, engine=engine, precision=precision, threads=threads)
    pipeline = Pipeline(
        gallery=Gallery(gallery, embedder, min_similarity=min_similarity, create=keep_visitors),
        detector=detector if given is None else None,
        engine=engine,
        precision=precision,
        threads=threads,
        fov=fov,
    )
    pipeline.follow(follow)

    stopping, count, stopwatch = _stop_on_signals(frames), 0, pipeline.stopwatch
    with ExitStack() as stack, stopwatch.stage("read"):
        writers: list[outputs.Output] = []
        if video:
            writers.append(outputs.Video(video, frames.fps, real_time=frames.live is not None))
        if jsonl:
            writers.append(outputs.JsonLines(jsonl))
        if mot:
            writers.append(outputs.MotText(mot))
        writers = writers or [outputs.EventLog()]
        for writer in writers:
            stack.enter_context(closing(writer))
        for frame in frames.until(seconds):
            if stopping.is_set():
                break
            rows = None if given is None else given[frame.number]
            boxes, scores = (rows.boxes, rows.confidences) if rows else (None, None)
            people = pipeline.process(frame.image, frame.time, boxes=boxes, scores=scores)
            if follow_track and not people.target and follow_track in people.track_ids:
                pipeline.follow(track_id=follow_track)
            with stopwatch.stage("write"):
                for writer in writers:
                    writer.write(frame, people)
            count += 1
    if keep_visitors:
        pipeline.keep_visitors()
    echo(_summary(pipeline, frames, count), err=True)


def _size(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"([1-9]\d{1,3})[xX]([1-9]\d{1,3})", text.strip())):
        raise EdgeReidError(f"--size is WIDTHxHEIGHT, such as 640x480; got {text}")
    return int(match[1]), int(match[2])


def _check_files(inputs: list[str | File], outputs: list[File]) -> None:
    taken = [Path(name).resolve() for name in inputs if name]
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise EdgeReidError(f"{path} is named twice, and would be written over")
        taken.append(path.resolve())


def _stop_on_signals(frames: "Source") -> threading.Event:
    """Ctrl-C and SIGTERM end the run between two frames, so that every file is whole."""
    stopping = threading.Event()

    def stop(*_: object) -> None:
        stopping.set()
        if frames.live:
            frames.live.stop()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    return stopping


def _summary(pipeline: "Pipeline", frames: "Source", count: int) -> str:
    embedder, seconds = pipeline.gallery.embedder, pipeline.stopwatch.seconds
    stages = {name: 1000 * seconds[name] / max(count, 1) for name in _STAGES}
    live = (
        f", {frames.live.dropped} dropped, {frames.live.reconnects} reconnects"
        if frames.live
        else ""
    )
    return (
        f"{count} frames{live}, {pipeline.embedded_crops} crops embedded by "
        f"{embedder.manifest.name} ({embedder.precision}, {embedder.engine.name})\n"
        f"ms a frame: {', '.join(f'{name} {ms:.2f}' for name, ms in stages.items())}; "
        f"{sum(stages.values()):.2f} in all"
    )
