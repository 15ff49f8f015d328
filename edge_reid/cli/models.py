"""Commands that make models."""

import logging
import math
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, echo

from edge_reid.errors import require
from edge_reid.shipped import DEFAULT_DETECTOR, DEFAULT_EMBEDDER

Out = Annotated[Path, Option(help="Bundles are written in this folder, each under its name.")]


def train(
    data: Annotated[list[Path], Argument(help="Sets of labelled crops, or pictures with boxes.")],
    recipe: Annotated[str | None, Option(help="A shipped recipe or a TOML file.")] = None,
    start: Annotated[str | None, Option("--from", help="A model to fine-tune.")] = None,
    out: Annotated[Path | None, Option(help="The run's folder; by default under runs/.")] = None,
    steps: Annotated[int | None, Option(min=1, help="In place of the recipe's length.")] = None,
    minutes: Annotated[float | None, Option(min=0, help="Save and stop after so long.")] = None,
    device: Annotated[str | None, Option(help="cpu or cuda; by default CUDA if present.")] = None,
    threads: Annotated[int | None, Option(min=1, help="By default, every core.")] = None,
) -> None:
    """Train an embedder or a detector. Run it again to resume."""
    require("timm", extra="train")
    import torch
    from tqdm.contrib.logging import logging_redirect_tqdm

    from edge_reid.runtime.engines import limit_threads
    from edge_reid.train import ranks, run

    if not ranks.is_first():
        logging.disable(logging.INFO)
    if threads:
        limit_threads(threads)
        torch.set_num_threads(threads)
    budget = math.inf if minutes is None else minutes
    with logging_redirect_tqdm():
        path, progress = run.train(
            *data, recipe=recipe, start=start, out=out, steps=steps, minutes=budget, device=device
        )
    total = progress.recipe.schedule.steps
    done = progress.step >= total
    advice = f"next: edgereid export {path.parent} --int8" if done else "run this again to go on"
    if ranks.is_first():
        echo(f"{path}: step {progress.step} of {total}; {advice}")


def export(
    model: Annotated[
        str | None,
        Argument(help="A run, checkpoint, bundle or shipped name; by default both shipped."),
    ] = None,
    int8: Annotated[bool, Option("--int8", help="Add a static INT8 graph.")] = False,
    target: Annotated[
        list[str] | None,
        Option(help="INT8 for cpu (the default), x86-vnni, pi4, pi5 or jetson. May be repeated."),
    ] = None,
    data: Annotated[Path | None, Option(help="Pictures or a video to calibrate on.")] = None,
    judge_on: Annotated[Path | None, Option(help="Other data to measure INT8's loss on.")] = None,
    max_drop: Annotated[float, Option(min=0, help="The most points that INT8 may lose.")] = 1,
    out: Out = Path("bundles"),
) -> None:
    """Write a verified bundle for ONNX Runtime and OpenVINO."""
    from edge_reid.export import run

    targets = target or (["cpu"] if int8 else [])
    for name in [model] if model else [DEFAULT_EMBEDDER, DEFAULT_DETECTOR]:
        bundle = run.export(
            name, out, targets=targets, data=data, judge_on=judge_on, max_drop=max_drop
        )
        agreement = ", ".join(f"{key} {value}" for key, value in bundle.manifest.agreement.items())
        echo(f"{bundle.folder}: agreement with the source: {agreement}")


def wrap(
    model: Annotated[Path, Argument(help="An .onnx or .xml embedder with an NCHW input.")],
    pixels: Annotated[
        Literal["bgr255", "rgb01", "imagenet"], Option(help="The colour order and scale it takes.")
    ],
    out: Out = Path("bundles"),
) -> None:
    """Make a bundle of someone else's embedder."""
    from edge_reid.export.run import wrap_embedder

    folder = wrap_embedder(model, pixels, out).folder
    echo(f"{folder}; next: edgereid calibrate DATA --model {folder}")
