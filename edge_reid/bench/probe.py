"""Tries one engine on the shipped embedder, or lists the accelerators; `bench.doctor` starts it."""

from edge_reid.bench import children
from edge_reid.errors import EdgeReidError
from edge_reid.runtime.embedder import Embedder
from edge_reid.runtime.engines import accelerated_engines


def probe(engine: str) -> list[str]:
    if not engine:
        return accelerated_engines()
    embedder = Embedder(engine=engine)
    from edge_reid.export.verify import check_device

    agreement, rightly = check_device(embedder.choice, embedder.engine) or (0, False)
    if not rightly:
        raise EdgeReidError(f"computes wrongly: it agrees with stored outputs at {agreement:.3f}")
    return [f"{embedder.choice}, which agrees with stored outputs at {agreement:.3f}"]


if __name__ == "__main__":
    children.answer(str, probe)
