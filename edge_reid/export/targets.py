"""What `calibration/` holds: settings for each target, and the shipped models' ranges."""

import msgspec

from edge_reid.errors import EdgeReidError
from edge_reid.shipped import CALIBRATION

Ranges = dict[str, tuple[float, float]]  # lowest and highest value, by tensor


class Target(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    guard_saturation: bool


class RecordedRanges(msgspec.Struct, frozen=True):
    model_id: str
    ranges: Ranges


def read_target(name: str) -> Target:
    targets = msgspec.toml.decode(
        (CALIBRATION / "targets.toml").read_bytes(), type=dict[str, Target]
    )
    if name not in targets:
        raise EdgeReidError(f"unknown target {name!r}: choose {' or '.join(targets)}")
    return targets[name]


def shipped_ranges(model_id: str) -> Ranges | None:
    for path in CALIBRATION.glob("*.json"):
        recorded = msgspec.json.decode(path.read_bytes(), type=RecordedRanges)
        if recorded.model_id == model_id:
            return recorded.ranges
    return None
