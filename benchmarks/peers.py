"""The peers' models, under DATA/peers, run by the same code as ours."""

from pathlib import Path

from edge_reid.runtime.bundle import Bundle
from edge_reid.runtime.foreign import wrap
from edge_reid.runtime.foreign_detectors import wrap_detector


def peer_embedder(data: Path, name: str) -> Bundle:
    if name.startswith("Intel"):
        return wrap(data / "peers" / f"reid-{name.split()[1]}", "embedder", "bgr255")
    return wrap(data / "peers" / "osnet_x0_25_msmt17.onnx", "embedder", "imagenet")


def peer_detector(data: Path, name: str) -> Bundle:
    if name == "YOLOX-nano":
        return wrap_detector(data / "peers" / "yolox_nano.onnx")
    return wrap_detector(next((data / "peers" / "detector-0013").glob("*.xml")))
