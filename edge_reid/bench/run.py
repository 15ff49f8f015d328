"""Timing every way to run some models on this device."""

import logging
import time
from collections.abc import Sequence
from datetime import date
from itertools import product
from pathlib import Path

from msgspec.structs import replace

from edge_reid.bench import children, crowd
from edge_reid.bench.device import describe_device
from edge_reid.bench.doctor import offered_engines
from edge_reid.bench.measure import Job
from edge_reid.bench.results import Failure, Results, Run, Setting
from edge_reid.data.layouts import open_layout
from edge_reid.errors import EdgeReidError
from edge_reid.evaluate.detection import labelled_scenes
from edge_reid.runtime.bundle import PRECISIONS, Bundle
from edge_reid.runtime.choice import runnable, save_choice
from edge_reid.runtime.engines import engine_name
from edge_reid.shipped import DEFAULT_DETECTOR, shipped_models

log = logging.getLogger(__name__)

_MEASURE = "edge_reid.bench.measure"


def bench(
    models: Sequence[str] = (),
    detector: str = DEFAULT_DETECTOR,
    *,
    engines: Sequence[str] = (),
    precisions: Sequence[str] = (),
    threads: Sequence[int] = (),
    frames: int = 200,
    crops: Path | None = None,
    scenes: Path | None = None,
    name: str | None = None,
) -> Results:
    """What is left empty means all that this device has; for threads, 1, 2 and every core."""
    device, runs, failures = describe_device(name), list[Run](), []
    Bundle.open(detector, "detector")
    if crops:  # bad data is refused now, not once in each run
        open_layout(crops).protocols()
    if scenes:
        labelled_scenes(scenes)
    counts = threads or sorted({1, min(2, device.cores), device.cores})
    for setting in _settings(models, engines, precisions, counts):
        # Threads do not change the accuracy, so it is measured once.
        twin = next(
            (run for run in runs if replace(run.setting, threads=setting.threads) == setting), None
        )
        data = [None if twin or not path else str(path) for path in (crops, scenes)]
        try:
            job = Job(setting, detector, frames, data[0], data[1], started=None)
            children.ask(_MEASURE, job, type(None))  # fills the cache of compiled graphs
            run = children.ask(_MEASURE, replace(job, started=time.time()), Run)
        except EdgeReidError as error:
            failures.append(Failure(setting=setting, reason=str(error)))
            log.warning("%s: failed: %s", setting, error)
            continue
        if twin:
            embedder = replace(run.embedder, accuracy=twin.embedder.accuracy)
            run = replace(
                run,
                embedder=embedder,
                detector=replace(run.detector, accuracy=twin.detector.accuracy),
            )
        runs.append(run)
        verdict = "" if run.trustworthy else "; BUT ITS OUTPUTS ARE WRONG on this device"
        log.info("%s: %.1f ms a frame with 5 people%s", setting, run.loop(5).whole.p50, verdict)
    if not runs:
        raise EdgeReidError("no setting ran: edgereid doctor says what to install")
    size = crowd.WIDTH, crowd.HEIGHT
    return Results(date=str(date.today()), device=device, frame=size, runs=runs, failures=failures)


def save_fastest(results: Results) -> Path | None:
    """For each model and thread count: the fastest engine and precision that computed rightly."""
    path, sound = None, [run for run in results.runs if run.trustworthy]
    for part in ("embedder", "detector"):
        for run in sorted(sound, key=lambda run: -getattr(run, part).latency.p50):
            model, setting = getattr(run, part), run.setting
            path = save_choice(
                model.model_id, setting.threads, setting.engine, model.graph.split()[0]
            )
    return path


def _settings(
    models: Sequence[str], engines: Sequence[str], precisions: Sequence[str], threads: Sequence[int]
) -> list[Setting]:
    shipped = [name for name in shipped_models() if Bundle.open(name).manifest.task == "embedder"]
    bundles = {model: Bundle.open(model, "embedder") for model in models or shipped}
    names = [*map(engine_name, engines)] or offered_engines()
    settings = [
        Setting(model=model, engine=engine, precision=precision, threads=count)
        for model, engine, precision, count in product(
            bundles, names, precisions or PRECISIONS, threads
        )
        if any(graph.precision == precision for graph in runnable(bundles[model], engine))
    ]
    if not settings:
        raise EdgeReidError("these models have no graph of that precision for this device")
    return settings
