"""Pictures of scores. They need the `report` extra."""

from pathlib import Path

from matplotlib.figure import Figure

from edge_reid.arrays import Array


def plot_similarities(same: Array, different: Array, threshold: float, path: Path) -> None:
    figure = Figure(figsize=(7, 3.5), layout="constrained")
    axes = figure.subplots()
    for values, label in ((different, "different people"), (same, "same person")):
        axes.hist(values, 70, range=(-0.4, 1), density=True, alpha=0.6, label=label)
    axes.axvline(threshold, color="black", label=f"min_similarity {threshold:.3f}")
    axes.set(xlabel="similarity", ylabel="density")
    axes.legend()
    figure.savefig(path, dpi=120)
