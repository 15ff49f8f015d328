"""The two networks. Both take (N, H, W, 3) uint8 BGR, so preprocessing is defined only here."""

from copy import deepcopy
from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from edge_reid.errors import EdgeReidError, first_line
from edge_reid.runtime.grid import STRIDES
from edge_reid.train.cpu import speed_up_depthwise
from edge_reid.train.recipe import DetectorNetwork, EmbedderNetwork, Network


class EmbedderNet(nn.Module):
    """Per-crop normalisation, a backbone at stride 16 for each modality, stripes and one head."""

    def __init__(self, settings: EmbedderNetwork) -> None:
        super().__init__()
        self.size = settings.height, settings.width
        self.backbone = _backbone(settings, out_indices=(-1,))
        _drop_last_stride(self.backbone)
        self.infrared = deepcopy(self.backbone) if settings.two_streams else None
        channels, rows, columns = _feature_shapes(self.backbone, settings)[0]
        if rows % settings.stripes:
            raise EdgeReidError(f"network.stripes must divide the feature map's {rows} rows")
        self.pool = nn.AvgPool2d((rows // settings.stripes, columns))
        inputs, outputs = channels * settings.stripes, settings.dimensions
        self.parts = 1 if settings.head == "joined" else settings.stripes
        self.project: nn.Module = nn.Linear(inputs, outputs, bias=False)
        self.neck: nn.Module = nn.BatchNorm1d(outputs)
        if settings.head != "joined":
            self.project = _EachStripe(inputs, outputs, 1, groups=settings.stripes, bias=False)
            pcb, tslfn = (self.neck, nn.ReLU()), (nn.LeakyReLU(0.1), self.neck)
            self.neck = nn.Sequential(*(pcb if settings.head == "pcb" else tslfn))

    def features(self, crops: Tensor, infrared: Tensor | None = None) -> Tensor:
        """(N, parts, width), before they are scaled. `infrared` marks that stream's crops."""
        # A crop's own mean and spread carry the camera's exposure and white balance.
        planes = functional.instance_norm(crops.permute(0, 3, 1, 2).float(), eps=1.0)
        if self.infrared is None or infrared is None:
            stripes = self._stripes(self.backbone, planes)
        else:
            day = self._stripes(self.backbone, planes[~infrared])
            night = self._stripes(self.infrared, planes[infrared])
            stripes = torch.cat([day, night])[infrared.argsort(stable=True).argsort()]
        inputs = stripes if isinstance(self.project, _EachStripe) else stripes.flatten(1)
        return self.neck(self.project(inputs).float()).unflatten(1, (self.parts, -1))

    def join(self, features: Tensor) -> Tensor:
        """Unit vectors, in which each part counts alike."""
        parts = functional.normalize(features, dim=2) if self.parts > 1 else features
        return functional.normalize(parts.flatten(1))

    def forward(self, crops: Tensor, infrared: Tensor | None = None) -> Tensor:
        return self.join(self.features(crops, infrared))

    def _stripes(self, backbone: nn.Module, planes: Tensor) -> Tensor:
        return self.pool(backbone(_channels_last(planes))[0])


class _EachStripe(nn.Conv2d):
    """A linear layer of its own for each stripe, as the groups of one convolution."""

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.transpose(1, 2).flatten(1, 2)[..., None]).flatten(1)


class DetectorNet(nn.Module):
    """A backbone, a narrow top-down neck and an anchor-free head at each of three strides.

    The output is (N, cells, 5): a score's logit, then the logarithms of the distances to a box's
    left, top, right and bottom, in strides. `runtime.grid` says where the cells are.
    """

    def __init__(self, settings: DetectorNetwork) -> None:
        super().__init__()
        self.backbone = _backbone(settings, out_indices=(-3, -2, -1))
        _drop_final_expansion(self.backbone)
        width = settings.channels
        shapes = _feature_shapes(self.backbone, settings)
        self.lateral = nn.ModuleList(_convolution(shape[0], width, 1) for shape in shapes)
        self.merge = nn.ModuleList(_convolution(width, width, 3) for _ in STRIDES)
        # The finest map is the costly one, so it gets a depthwise layer where the others get more.
        self.towers = nn.ModuleList(
            _convolution(width, width, 3, groups=width if stride == STRIDES[0] else 1)
            for stride in STRIDES
        )
        self.heads = nn.ModuleList(_head(width) for _ in STRIDES)

    def forward(self, frames: Tensor) -> Tensor:
        planes = (frames.permute(0, 3, 1, 2).float() - 114) * (1 / 58)
        maps = self.backbone(_channels_last(planes))
        outputs: list[Tensor] = []
        merged = None
        for level in reversed(range(len(STRIDES))):
            lateral = self.lateral[level](maps[level])
            if merged is not None:
                lateral = lateral + functional.interpolate(merged, scale_factor=2.0)
            merged = self.merge[level](lateral)
            tower = self.towers[level](merged)
            with torch.autocast(tower.device.type, enabled=False):  # bf16 is too coarse for boxes
                outputs.insert(0, self.heads[level](tower.float()).flatten(2))
        return torch.cat(outputs, 2).transpose(1, 2)


def build_network(settings: EmbedderNetwork | DetectorNetwork) -> EmbedderNet | DetectorNet:
    if isinstance(settings, EmbedderNetwork):
        return EmbedderNet(settings)
    return DetectorNet(settings)


def _backbone(settings: Network, out_indices: tuple[int, ...]) -> Any:
    try:
        backbone = timm.create_model(
            settings.backbone, settings.pretrained, features_only=True, out_indices=out_indices
        )
    except Exception as error:  # an unknown name, or the hub's many ways to be out of reach
        raise EdgeReidError(f"backbone {settings.backbone}: {first_line(error)}") from error
    stem = next(layer for layer in backbone.modules() if isinstance(layer, nn.Conv2d))
    stem.weight.data = stem.weight.data.flip(1)  # pretrained on RGB; now it reads BGR at no cost
    if settings.frozen_stem:
        for parameter in list(backbone.parameters())[:3]:  # the convolution and its batch norm
            parameter.requires_grad_(False)
    speed_up_depthwise(backbone)
    return backbone


def _drop_last_stride(backbone: nn.Module) -> None:
    """Keep the last stage at the resolution of the one before it."""
    strided = {
        name: layer
        for name, layer in backbone.named_modules()
        if isinstance(layer, nn.Conv2d) and layer.stride == (2, 2)
    }
    block = list(strided)[-1].split(".")[:2]  # with its shortcut, where it has one
    for name, layer in strided.items():
        if name.split(".")[:2] == block:
            layer.stride = (1, 1)


def _drop_final_expansion(backbone: Any) -> None:
    """MobileNets end in a very wide 1x1 layer for their classifier, which a neck has no use for."""
    if hasattr(backbone, "blocks") and type(backbone.blocks[-1][0]).__name__ == "ConvBnAct":
        backbone.blocks[-1] = nn.Identity()


def _feature_shapes(backbone: nn.Module, settings: Network) -> list[torch.Size]:
    with torch.no_grad():
        maps = backbone.eval()(torch.zeros(1, 3, settings.height, settings.width))
    backbone.train()
    return [feature_map.shape[1:] for feature_map in maps]


def _channels_last(planes: Tensor) -> Tensor:
    return planes if torch.compiler.is_exporting() else planes.to(memory_format=torch.channels_last)


def _convolution(inputs: int, outputs: int, size: int, groups: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, padding=size // 2, groups=groups, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


def _head(width: int) -> nn.Module:
    head = nn.Conv2d(width, 5, 1)
    nn.init.normal_(head.weight, std=0.01)
    # At the start few cells hold anyone, and boxes are a few strides across and upright.
    head.bias = nn.Parameter(torch.tensor([-4.5, 0.3, 1.1, 0.3, 1.1]))
    return head
