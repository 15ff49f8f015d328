"""From a torch network to the float ONNX graph that every other graph is made from."""

import logging
import warnings
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from onnxscript import optimizer

from edge_reid.runtime.grid import STRIDES
from edge_reid.train.networks import DetectorNet
from edge_reid.train.weights import Weights

_OPSET = 18
_IR_VERSION = 8  # what goes with that opset; the older runtimes of robots refuse a newer one


def trace(weights: Weights) -> onnx.ModelProto:
    """A graph for any batch size, and a detector's for any frame shape.

    It keeps each tensor under its name in the network, batch norms too, so that the one file
    serves both to run and to fine-tune. The engines fold them when they load it.
    """
    network, size = weights.network(), weights.recipe.network
    shape = {0: torch.export.Dim("batch")}
    if isinstance(network, DetectorNet):
        shape |= {
            1: STRIDES[-1] * torch.export.Dim("rows"),
            2: STRIDES[-1] * torch.export.Dim("columns"),
        }
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            network,
            (torch.zeros(2, size.height, size.width, 3, dtype=torch.uint8),),
            input_names=["images"],
            output_names=["output"],
            dynamic_shapes=(shape,),
            opset_version=_OPSET,
            optimize=False,
            verbose=False,
        )
    assert program is not None
    optimizer.inline(program.model)
    optimizer.fold_constants(program.model, onnx_shape_inference=True)
    optimizer.remove_unused_nodes(program.model)
    model: onnx.ModelProto = program.model_proto
    model.ir_version = _IR_VERSION
    _strip(model)
    _store_in_half_precision(model.graph)
    return model


def _strip(model: onnx.ModelProto) -> None:
    """Drop the exporter's notes, which hold stack traces with the paths of the workstation."""
    graph = model.graph
    del graph.value_info[:]
    parts: list[Any] = [model, graph, *graph.node, *graph.input, *graph.output, *graph.initializer]
    for part in parts:
        part.ClearField("metadata_props")
        part.ClearField("doc_string")


def _store_in_half_precision(graph: onnx.GraphProto) -> None:
    """Halve the file. Only kernels are stored so; the graph still computes in FP32."""
    for tensor in graph.initializer:
        if tensor.data_type == TensorProto.FLOAT and len(tensor.dims) > 1:
            name, widened = tensor.name, f"{tensor.name}.float"
            tensor.CopyFrom(
                numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float16), name)
            )
            for node in graph.node:
                node.input[:] = [widened if source == name else source for source in node.input]
            graph.node.insert(
                0, helper.make_node("Cast", [name], [widened], widened, to=TensorProto.FLOAT)
            )
