"""A trained network's tensors and recipe, from a checkpoint or from a bundle's float graph."""

from dataclasses import dataclass
from pathlib import Path

import onnx
import torch
from msgspec.structs import replace

from edge_reid.errors import EdgeReidError
from edge_reid.runtime.bundle import Bundle, is_bundle
from edge_reid.train.checkpoint import Checkpoint, Tensors, checkpoint_path
from edge_reid.train.networks import DetectorNet, EmbedderNet, build_network
from edge_reid.train.recipe import AnyRecipe, differences, to_recipe


@dataclass(frozen=True)
class Weights:
    recipe: AnyRecipe
    tensors: Tensors

    def network(self) -> EmbedderNet | DetectorNet:
        network = build_network(replace(self.recipe.network, pretrained=False))
        network.load_state_dict(self.tensors)
        return network.eval()

    def fit(self, recipe: AnyRecipe) -> AnyRecipe:
        """The recipe, with the network that these weights belong to."""
        if type(recipe) is not type(self.recipe):
            raise EdgeReidError("--from and --recipe disagree: one is a detector, one an embedder")
        return replace(recipe, network=self.recipe.network, start=None)

    def check_fits(self, recipe: AnyRecipe) -> None:
        """The same weights serve any input size, but no other change to the network."""
        own, wanted = self.recipe.network, recipe.network
        if changes := differences(
            own, replace(wanted, height=own.height, width=own.width), "network"
        ):
            raise EdgeReidError(f"start = {recipe.start} has another network: {'; '.join(changes)}")


def read_weights(model: str) -> Weights:
    """`model` is a shipped name, a bundle, a checkpoint or a run's folder."""
    path = checkpoint_path(Path(model))
    if path.is_file() and not is_bundle(model):
        checkpoint = Checkpoint.load(path)
        return Weights(checkpoint.progress.recipe, checkpoint.groups["network"])
    bundle = Bundle.open(model)
    if not bundle.manifest.recipe:
        raise EdgeReidError(f"{model}: not trained by edgereid, so it cannot be fine-tuned")
    recipe = to_recipe(bundle.manifest.recipe)
    stored = {tensor.name: tensor for tensor in onnx.load(bundle.graph("fp32")).graph.initializer}
    blank = build_network(replace(recipe.network, pretrained=False)).state_dict()
    tensors = {
        name: torch.tensor(onnx.numpy_helper.to_array(stored[name])).float()
        for name, tensor in blank.items()
        if tensor.is_floating_point()  # the others only count batches
    }
    return Weights(recipe, blank | tensors)
