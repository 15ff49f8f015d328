"""The file that `bench` writes and `report` reads."""

from pathlib import Path
from typing import Annotated

import msgspec

from edge_reid.errors import EdgeReidError
from edge_reid.files import read_text, replacing

FORMAT = 1


class Latency(msgspec.Struct, frozen=True, kw_only=True):
    """Percentiles, in milliseconds."""

    p50: float
    p95: float
    p99: float


class Sensors(msgspec.Struct, frozen=True, kw_only=True):
    """None where the device does not tell."""

    celsius: float | None = None
    throttled: bool | None = None
    watts: float | None = None


class Device(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    machine: str
    cores: int
    traits: list[str]
    emulated: bool
    versions: dict[str, str]


class Accuracy(msgspec.Struct, frozen=True, kw_only=True):
    measure: str
    value: float
    data: str
    on_device: bool  # or else taken from the manifest


class Model(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    model_id: str
    graph: str  # such as "int8 pi5"
    convolutions: dict[str, int]  # by the precision that they really ran in
    latency: Latency  # of one crop or one frame
    agreement: float | None  # with the outputs that were stored at export
    computes_rightly: bool | None
    accuracy: Accuracy | None


class Loop(msgspec.Struct, frozen=True, kw_only=True):
    people: int
    whole: Latency
    stages: dict[str, Latency]
    mean_ms: dict[str, float]  # by stage: only means add up


class Setting(msgspec.Struct, frozen=True, kw_only=True):
    model: str
    engine: str
    precision: str
    threads: int

    def __str__(self) -> str:
        threads = f"{self.threads} thread{'s' * (self.threads > 1)}"
        return f"{self.model} {self.precision.upper()}, {self.engine}, {threads}"


class Run(msgspec.Struct, frozen=True, kw_only=True):
    setting: Setting
    embedder: Model
    detector: Model
    loops: Annotated[list[Loop], msgspec.Meta(min_length=1)]
    cold_start_seconds: float
    peak_memory_mb: float
    sensors: Sensors

    @property
    def trustworthy(self) -> bool:
        return False not in (self.embedder.computes_rightly, self.detector.computes_rightly)

    def loop(self, people: int) -> Loop:
        """The first with at least so many people, or else the most crowded."""
        return next((loop for loop in self.loops if loop.people >= people), self.loops[-1])


class Failure(msgspec.Struct, frozen=True, kw_only=True):
    setting: Setting
    reason: str


class Results(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    date: str
    device: Device
    frame: tuple[int, int]  # width and height
    runs: list[Run]
    failures: list[Failure]

    def save(self, path: Path) -> None:
        with replacing(path) as partial:
            partial.write_bytes(msgspec.json.format(msgspec.json.encode(self)) + b"\n")

    @classmethod
    def load(cls, path: Path) -> "Results":
        try:
            fields = msgspec.json.decode(read_text(path), type=dict)
            if fields.get("format") != FORMAT:
                raise EdgeReidError(f"{path}: not a result of edgereid bench in format {FORMAT}")
            return msgspec.convert(fields, cls)
        except msgspec.DecodeError as error:
            raise EdgeReidError(f"{path}: not a result of edgereid bench: {error}") from error
