"""What Linux tells of the device: its name, heat, throttling and power."""

import os
import platform
import re
from collections.abc import Sequence
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from edge_reid.bench.results import Device, Sensors
from edge_reid.runtime.targets import cpu_traits

_PACKAGES = ("edgereid", "onnxruntime", "onnxruntime-gpu", "openvino", "numpy")
_PI_SLOWED_NOW = 0b1111  # under-voltage, capped frequency, throttled, soft temperature limit


def describe_device(name: str | None = None) -> Device:
    versions = {"python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    processor = re.search(r"model name\s*: (.+)", _read(Path("/proc/cpuinfo")))
    known = _read(Path("/proc/device-tree/model")) or (processor and processor[1])
    return Device(
        name=name or known or platform.processor() or platform.machine(),
        machine=platform.machine(),
        cores=len(os.sched_getaffinity(0))
        if hasattr(os, "sched_getaffinity")
        else os.cpu_count() or 1,
        traits=cpu_traits(),
        # QEMU's user mode changes what uname says, but not this file.
        emulated=_read(Path("/proc/sys/kernel/arch")) not in ("", platform.machine()),
        versions=versions,
    )


def read_sensors(root: Path = Path("/sys")) -> Sensors:
    """The hottest zone, and the supply rail that draws most: on a Jetson, the board's input."""

    def numbers(pattern: str, base: int = 10) -> dict[Path, int]:
        texts = {path: _read(path) for path in root.glob(pattern)}
        return {
            path: int(text, base)
            for path, text in texts.items()
            if re.fullmatch(r"(0x)?[0-9a-f]+", text)
        }

    heat = numbers("class/thermal/thermal_zone*/temp") or numbers("class/hwmon/*/temp*_input")
    volts, amperes = (numbers(f"class/hwmon/*/{kind}[0-9]_input") for kind in ("in", "curr"))
    microwatts = [*numbers("class/hwmon/*/power*_input").values()] + [
        current * volts.get(path.with_name(path.name.replace("curr", "in")), 0)
        for path, current in amperes.items()
    ]
    slowed = [
        flags & _PI_SLOWED_NOW
        for flags in numbers("devices/platform/soc*/*firmware/get_throttled", 16).values()
    ]
    slowed += [
        state
        for path, state in numbers("class/thermal/cooling_device*/cur_state").items()
        if re.search("cpu|processor", _read(path.with_name("type")), re.IGNORECASE)
    ]
    return Sensors(
        celsius=max(heat.values()) / 1000 if heat else None,
        throttled=any(slowed) if slowed else None,
        watts=max(microwatts) / 1e6 if any(microwatts) else None,
    )


def worst(readings: Sequence[Sensors]) -> Sensors:
    def most(name: str) -> object:
        return max(
            (value for each in readings if (value := getattr(each, name)) is not None), default=None
        )

    return Sensors(**{name: most(name) for name in Sensors.__struct_fields__})  # type: ignore[arg-type]


def _read(path: Path) -> str:
    """Empty for a file that is missing, or a sensor that is off."""
    try:
        return path.read_bytes().decode(errors="replace").strip("\0\n ")
    except (OSError, TypeError):  # a Jetson's idle zones answer "try again"
        return ""
