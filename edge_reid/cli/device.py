"""Commands about the device: what it can run, and how fast."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, echo

from edge_reid.errors import EdgeReidError, require
from edge_reid.shipped import DEFAULT_DETECTOR

Texts = list[str] | None


def bench(
    model: Annotated[Texts, Option(help="Embedders; by default all the shipped ones.")] = None,
    detector: Annotated[str, Option(help="A shipped name or a bundle.")] = DEFAULT_DETECTOR,
    engine: Annotated[Texts, Option(help="By default, all that are here.")] = None,
    precision: Annotated[Texts, Option(help="By default, all that suit.")] = None,
    threads: Annotated[list[int] | None, Option(min=1, help="By default 1, 2 and all.")] = None,
    data: Annotated[Path | None, Option(help="Labelled crops, for the embedders' mAP.")] = None,
    scenes: Annotated[
        Path | None, Option(help="Pictures with boxes, for the detector's AP.")
    ] = None,
    frames: Annotated[int, Option(min=1, help="Timed with each number of people.")] = 200,
    name: Annotated[str | None, Option(help="What the report calls this device.")] = None,
    save: Annotated[bool, Option("--save", help="Make the fastest choice the default.")] = False,
    out: Annotated[Path, Option(help="The JSON file.")] = Path("bench.json"),
) -> None:
    """Time each model, engine, precision and thread count here. Options may be repeated."""
    from edge_reid.bench import run

    if out.exists():
        raise EdgeReidError(
            f"{out} exists already: give another --out, and `report` will merge them"
        )
    results = run.bench(
        model or (),
        detector,
        engines=engine or (),
        precisions=precision or (),
        threads=threads or (),
        frames=frames,
        crops=data,
        scenes=scenes,
        name=name,
    )
    results.save(out)
    if save and (path := run.save_fastest(results)):
        echo(f"{path}: the fastest choices, now the default")
    echo(f"{out}; next: edgereid report {out}")


def report(
    results: Annotated[list[Path], Argument(help="Files of `edgereid bench`, from any devices.")],
    fps: Annotated[float, Option(min=0.01, help="The frame rate to give advice for.")] = 15,
    people: Annotated[int, Option(min=1, max=20, help="In view; taken as 1, 5 or 20.")] = 5,
    out: Annotated[Path, Option(help="The page. Markdown is written beside it.")] = Path(
        "report.html"
    ),
) -> None:
    """Merge bench results into one page: latency against accuracy, and what to run."""
    require("matplotlib", extra="report")
    from edge_reid.bench.report import write_report
    from edge_reid.bench.results import Results

    loaded = [Results.load(path) for path in results]
    timed = (run.loop(people).people for each in loaded for run in each.runs)
    echo(" and ".join(map(str, write_report(loaded, out, fps, next(timed, people)))))


def doctor() -> None:
    """Try each engine in a process of its own, and say what to install or change."""
    from edge_reid.bench.doctor import examine

    faults = 0
    for finding in examine():
        echo(f"{finding.state:7}{finding.subject}: {finding.text}")
        faults += finding.state == "fault"
    raise Exit(min(faults, 1))
