"""What every engine is: an array in, the graph's first output out."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from edge_reid.arrays import Array
from edge_reid.errors import EdgeReidError, first_line

Shape = tuple[int | None, ...]  # None: any size


class Engine(Protocol):
    name: str

    @property
    def input_shape(self) -> Shape: ...
    @property
    def output_shape(self) -> Shape: ...

    def __call__(self, batch: Array) -> Array: ...


@contextmanager
def explained(graph: Path, engine: str) -> Iterator[None]:
    try:
        yield
    except EdgeReidError:
        raise
    except Exception as error:  # the engines' errors share no base class
        raise EdgeReidError(f"{graph}: {engine} cannot load it: {first_line(error)}") from error
