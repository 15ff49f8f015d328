"""The report's figures, as SVG. They need the `report` extra."""

import io
from collections.abc import Sequence

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from edge_reid.bench.advice import accuracy_of, comparable, pareto_front
from edge_reid.bench.results import Run

_COLOURS = ("#2467b3", "#e07b1a", "#2e9464", "#8e5bb5", "#c74848", "#6b7480")
_MARKERS = "os^Dv"


def latency_accuracy(runs: Sequence[Run], people: int, fps: float, chosen: Run | None) -> bytes:
    """Colour is the model, shape the engine and size the threads; INT8 is filled."""
    axes, shown = _axes(4.2), comparable(runs)
    models = list(dict.fromkeys(run.setting.model for run in shown))
    engines = list(dict.fromkeys(run.setting.engine for run in shown))

    def place(run: Run) -> tuple[float, float]:
        return run.loop(people).whole.p95, accuracy_of(run).value

    front = [*zip(*map(place, pareto_front(runs, people)), strict=True)]
    keys = axes.step(
        front[0], front[1], where="post", color="#9aa3ae", label="Pareto front", zorder=1
    )
    for run in shown:
        colour = _COLOURS[models.index(run.setting.model) % len(_COLOURS)]
        axes.scatter(
            *place(run),
            s=35 * min(run.setting.threads, 4),
            marker=_MARKERS[engines.index(run.setting.engine) % len(_MARKERS)],
            edgecolors=colour,
            facecolors=colour if run.setting.precision == "int8" else "none",
        )
    if chosen in shown and chosen:
        axes.annotate(
            "advised",
            place(chosen),
            (0, -30),
            textcoords="offset points",
            ha="center",
            arrowprops={"arrowstyle": "->"},
        )
    slowest = max(place(run)[0] for run in shown)
    if 1000 / fps < 1.5 * slowest:
        keys.append(
            axes.axvline(
                1000 / fps, color="#c74848", linestyle="--", label=f"{fps:g} frames a second"
            )
        )
    keys += [_key(name, "o", _COLOURS[at % len(_COLOURS)]) for at, name in enumerate(models)]
    keys += [_key(name, _MARKERS[at % len(_MARKERS)], "black") for at, name in enumerate(engines)]
    keys.append(_key("float; INT8 is filled", "o", "black", filled=False))
    measured = accuracy_of(shown[0])
    axes.set(
        xlabel=f"ms a frame with {people} in view (p95)",
        ylabel=_plain(f"{measured.measure} on {measured.data}"),
    )
    axes.margins(0.08, 0.2)
    axes.set_xlim(left=0)
    axes.legend(handles=keys, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return _svg(axes)


def stages(runs: Sequence[Run], people: int) -> bytes:
    axes, names = _axes(1 + 0.3 * len(runs)), runs[0].loop(people).mean_ms
    starts = [0.0] * len(runs)
    for stage, colour in zip(names, _COLOURS, strict=False):
        widths = [run.loop(people).mean_ms.get(stage, 0) for run in runs]
        bars = axes.barh(range(len(runs)), widths, left=starts, color=colour, label=_plain(stage))
        starts = [start + width for start, width in zip(starts, widths, strict=True)]
    axes.bar_label(bars, [f"{total:.1f}" for total in starts], padding=3)
    axes.set_yticks(range(len(runs)), [_plain(str(run.setting)) for run in runs])
    axes.set(xlabel=f"mean ms a frame with {people} in view", xlim=(0, 1.1 * max(starts)))
    axes.invert_yaxis()
    axes.grid(False, axis="y")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return _svg(axes)


def _axes(height: float) -> Axes:
    axes = Figure(figsize=(9, height), layout="constrained").subplots()
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e6e9ed")
    axes.set_axisbelow(True)
    return axes


def _key(label: str, marker: str, colour: str, *, filled: bool = True) -> Line2D:
    face = colour if filled else "none"
    return Line2D(
        [], [], linestyle="", marker=marker, color=colour, markerfacecolor=face, label=_plain(label)
    )


def _plain(text: str) -> str:
    return text.replace("$", r"\$")  # or Matplotlib reads mathematics


def _svg(axes: Axes) -> bytes:
    figure, file = axes.get_figure(), io.BytesIO()
    assert isinstance(figure, Figure)
    with matplotlib.rc_context({"svg.hashsalt": "edgereid", "svg.fonttype": "none"}):
        figure.savefig(file, format="svg", metadata={"Date": None})
    return file.getvalue()
