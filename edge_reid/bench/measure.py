"""One setting, measured in a process of its own; `bench.run` starts it."""

import resource
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import msgspec
import numpy as np

from edge_reid.arrays import Image
from edge_reid.bench import children
from edge_reid.bench.crowd import FPS, ScriptedDetector, crowd
from edge_reid.bench.device import read_sensors, worst
from edge_reid.bench.results import Accuracy, Latency, Loop, Model, Run, Sensors, Setting
from edge_reid.boxes import cut_out
from edge_reid.runtime.bundle import Bundle
from edge_reid.runtime.choice import runnable
from edge_reid.runtime.detector import Detector
from edge_reid.runtime.embedder import Embedder
from edge_reid.runtime.pipeline import Pipeline
from edge_reid.runtime.tracking.tracker import MIN_SCORE
from edge_reid.timing import STAGES, Stopwatch

PEOPLE = (1, 5, 20)
_STAGES = STAGES[1:-1]  # frames are neither read nor written here
_WARM_UP = 10  # frames


class Job(msgspec.Struct):
    setting: Setting
    detector: str
    frames: int
    crops: str | None  # labelled, to score the embedder on
    scenes: str | None  # the same, for the detector
    started: float | None  # on the wall clock, just before this process; None: only start


def measure(job: Job) -> Run | None:
    engine, precision, threads = job.setting.engine, job.setting.precision, job.setting.threads
    embedder = Embedder(job.setting.model, engine=engine, precision=precision, threads=threads)
    bundle = Bundle.open(job.detector, "detector")
    alike = any(graph.precision == precision for graph in runnable(bundle, engine))
    detector = ScriptedDetector(
        bundle,
        min_score=MIN_SCORE,
        engine=engine,
        precision=precision if alike else None,
        threads=threads,
    )

    def new_pipeline() -> Pipeline:
        return Pipeline(embedder=embedder, detector=detector, threads=threads)

    frame, detector.found = next(crowd(1))
    new_pipeline().process(frame)
    if job.started is None:
        return None
    cold_start, readings = time.time() - job.started, list[Sensors]()
    loops = [
        _time_loop(new_pipeline(), detector, people, job.frames, readings) for people in PEOPLE
    ]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        2**20 if sys.platform == "darwin" else 2**10
    )

    frame, found = next(crowd(5))
    crop = cut_out(frame, found.boxes)[0].copy()
    alone = _latency(
        [*islice(_times(lambda: embedder([crop])), _WARM_UP, _WARM_UP + 2 * job.frames)]
    )
    return Run(
        setting=job.setting,
        embedder=_describe(embedder, crop, alone, job.crops),
        detector=_describe(detector, frame, loops[0].stages["detect"], job.scenes),
        loops=loops,
        cold_start_seconds=round(cold_start, 3),
        peak_memory_mb=round(peak, 1),
        sensors=worst(readings),
    )


def _time_loop(
    pipeline: Pipeline,
    detector: ScriptedDetector,
    people: int,
    frames: int,
    readings: list[Sensors],
) -> Loop:
    times = defaultdict(list)
    for number, (frame, detector.found) in enumerate(islice(crowd(people), _WARM_UP + frames)):
        pipeline.stopwatch = stopwatch = Stopwatch()
        with stopwatch.stage("track"):  # which thereby takes what lies between the stages
            pipeline.process(frame, number / FPS)
        for name in _STAGES if number >= _WARM_UP else ():
            times[name].append(stopwatch.seconds[name])
        if number % 50 == _WARM_UP:
            readings.append(read_sensors())
    return Loop(
        people=people,
        whole=_latency(np.sum([*times.values()], axis=0)),
        stages={name: _latency(seconds) for name, seconds in times.items()},
        mean_ms={name: round(1000 * float(np.mean(seconds)), 3) for name, seconds in times.items()},
    )


def _times(work: Callable[[], object]) -> Iterator[float]:
    while True:
        with (stopwatch := Stopwatch()).stage("work"):
            work()
        yield stopwatch.seconds["work"]


def _latency(seconds: Sequence[float]) -> Latency:
    p50, p95, p99 = (1000 * np.percentile(seconds, [50, 95, 99])).round(3).tolist()
    return Latency(p50=p50, p95=p95, p99=p99)


def _describe(
    model: Embedder | Detector, example: Image, latency: Latency, data: str | None
) -> Model:
    # These bring in onnx, which a run does not need, so they wait until the memory is measured.
    from edge_reid.bench.kernels import convolutions
    from edge_reid.export.source import graph_input
    from edge_reid.export.verify import check_device

    manifest = model.manifest
    agreement, rightly = check_device(model.choice, model.engine) or (None, None)
    return Model(
        name=manifest.name,
        model_id=manifest.model_id,
        graph=model.choice.graph.key,
        convolutions=convolutions(model.choice, model.engine, graph_input(manifest, example).shape),
        latency=latency,
        agreement=agreement,
        computes_rightly=rightly,
        accuracy=_score(model, Path(data)) if data else _recorded(model),
    )


def _score(model: Embedder | Detector, data: Path) -> Accuracy:
    from edge_reid.data.layouts import open_layout
    from edge_reid.evaluate import detection, retrieval

    if isinstance(model, Embedder):
        first = next(iter(open_layout(data).protocols().values()))
        measure, value = "mAP", retrieval.evaluate_retrieval(model, {"": first})["mAP"]
    else:
        model.min_score, scenes = detection.MIN_SCORE, detection.labelled_scenes(data)
        measure, value = (
            "AP",
            detection.evaluate_detection(lambda f: Detector.__call__(model, f), scenes)["AP"],
        )
    return Accuracy(
        measure=measure, value=round(value, 2), data=data.resolve().name, on_device=True
    )


def _recorded(model: Embedder | Detector) -> Accuracy | None:
    judged, key = model.manifest.judged, model.choice.graph.key
    # Agreement with its own float graph could not rank one embedder against another.
    if judged and key in judged.scores and judged.measure != "ranking agreement":
        return Accuracy(
            measure=judged.measure, value=judged.scores[key], data=judged.data, on_device=False
        )
    for measure in model.manifest.accuracy.keys() & {"mAP", "AP"}:
        data = f"what {model.manifest.name} held out, in float"
        return Accuracy(
            measure=measure, value=model.manifest.accuracy[measure], data=data, on_device=False
        )
    return None


if __name__ == "__main__":
    children.answer(Job, measure)
