"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

Model = Annotated[str | None, Option(help="The embedder: a shipped name or a bundle folder.")]
DetectorModel = Annotated[
    str | None, Option(help="A shipped name, a bundle, or a YOLOv8/11, YOLOX or SSD graph file.")
]
GalleryFile = Annotated[Path, Option(help="The gallery's SQLite file.")]
Engine = Annotated[str | None, Option(help="onnxruntime or openvino (the default, if installed).")]
Precision = Annotated[str | None, Option(help="int8 (the default, if the bundle has it) or fp32.")]
Threads = Annotated[int, Option(min=1, help="Cores for the engine, OpenCV and BLAS.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Crops = Annotated[
    bool, Option("--crops", help="The pictures are already cut out, one person each.")
]
MinSimilarity = Annotated[
    float | None, Option(help="A fixed match threshold; higher names fewer people.")
]
