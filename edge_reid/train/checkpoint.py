"""A checkpoint is one safetensors file: weights, the recipe that made them, and a run's state."""

from dataclasses import dataclass
from pathlib import Path

import msgspec
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from edge_reid.errors import EdgeReidError, first_line
from edge_reid.files import replacing
from edge_reid.runtime.threshold import Strangers
from edge_reid.train.recipe import AnyRecipe

FORMAT = 1
FILE_NAME = "checkpoint.safetensors"  # in a run's folder

Tensors = dict[str, Tensor]


def checkpoint_path(path: Path) -> Path:
    """From a run's folder, or from the file itself."""
    return path / FILE_NAME if path.is_dir() else path


class Progress(msgspec.Struct, frozen=True, kw_only=True):
    recipe: AnyRecipe
    fingerprint: str  # of the data
    started_from: str | None = None
    step: int = 0
    scores: dict[str, float] = {}
    strangers: Strangers | None = None  # an embedder's, on the held-out people
    data: str = ""  # the folder that was trained on; `export --int8` calibrates there


@dataclass(frozen=True)
class Checkpoint:
    progress: Progress
    groups: dict[str, Tensors]  # "network" is the model; the others are only for resuming

    def save(self, path: Path) -> None:
        tensors = {
            f"{group}/{name}": tensor.detach().cpu().contiguous()
            for group, members in self.groups.items()
            for name, tensor in members.items()
        }
        progress = msgspec.json.encode(self.progress).decode()
        with replacing(path) as partial:
            save_file(tensors, partial, {"format": str(FORMAT), "progress": progress})

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        if not path.is_file():
            raise EdgeReidError(f"{path}: no such file")
        groups: dict[str, Tensors] = {}
        try:
            with safe_open(path, "pt") as file:
                metadata = file.metadata() or {}
                if metadata.get("format") != str(FORMAT):
                    raise EdgeReidError(f"{path}: not an edgereid checkpoint of format {FORMAT}")
                for key in file.keys():  # noqa: SIM118 (not a mapping)
                    group, _, name = key.partition("/")
                    groups.setdefault(group, {})[name] = file.get_tensor(key).clone()
            return cls(msgspec.json.decode(metadata.get("progress", ""), type=Progress), groups)
        except (SafetensorError, msgspec.DecodeError) as error:
            raise EdgeReidError(f"{path}: damaged checkpoint: {first_line(error)}") from error
