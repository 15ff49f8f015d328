"""Which settings are worth having, and which one to use for a frame rate."""

from collections import Counter
from collections.abc import Sequence

from edge_reid.bench.results import Accuracy, Run

_SAME_ACCURACY = 1.0  # points, within which the faster setting is the better


def comparable(runs: Sequence[Run]) -> list[Run]:
    """The sound runs whose accuracy was taken on the data that most of them share."""
    scored = {
        index: a
        for index, run in enumerate(runs)
        if run.trustworthy and (a := run.embedder.accuracy)
    }
    kinds = Counter((accuracy.measure, accuracy.data) for accuracy in scored.values())
    return [runs[i] for i, a in scored.items() if (a.measure, a.data) == kinds.most_common(1)[0][0]]


def accuracy_of(run: Run) -> Accuracy:
    assert run.embedder.accuracy
    return run.embedder.accuracy


def pareto_front(runs: Sequence[Run], people: int) -> list[Run]:
    """From the fastest up: those that no other beats in both time and accuracy."""
    front: list[Run] = []
    for run in sorted(comparable(runs), key=lambda run: run.loop(people).whole.p95):
        if not front or accuracy_of(run).value > accuracy_of(front[-1]).value:
            front.append(run)
    return front


def recommend(runs: Sequence[Run], fps: float, people: int) -> Run | None:
    """Of those whose p95 fits a frame: about the most accurate, on few threads, and fast."""
    fitting = [run for run in runs if run.trustworthy and run.loop(people).whole.p95 <= 1000 / fps]
    if scored := comparable(fitting):
        best = max(accuracy_of(run).value for run in scored)
        fitting = [run for run in scored if accuracy_of(run).value >= best - _SAME_ACCURACY]
    return min(
        fitting, key=lambda run: (run.setting.threads, run.loop(people).whole.p95), default=None
    )
