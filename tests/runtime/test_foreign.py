"""Other people's models, as small real graphs that have their input and output layouts."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper, parser

from edge_reid import Detector, EdgeReidError, Embedder, Gallery
from edge_reid.export.run import wrap_embedder

HEADER = '<ir_version: 8, opset_import: ["": 13]>'
CELLS = 8 * 8 + 4 * 4 + 2 * 2  # of a 64 x 64 input
FRAME = np.zeros((128, 256, 3), np.uint8)


def constant_graph(path, output):
    shape = ", ".join(map(str, output.shape))
    model = parser.parse_model(f"""{HEADER} g (float[1, 3, 64, 64] x) => (float[{shape}] y) {{
        zero = ReduceMin<keepdims = 0>(x)
        y = Add(zero, fixed)
    }}""")
    model.graph.initializer.append(numpy_helper.from_array(output.astype(np.float32), "fixed"))
    onnx.save(model, path)
    return path


def yolov8():
    output = np.zeros((1, 6, CELLS))
    output[0, :, 5], output[0, :, 6] = [20, 12, 8, 16, 0.9, 0], [50, 12, 8, 16, 0, 0.9]
    return output


def yolox():
    output = np.zeros((1, CELLS, 7))
    output[0, 8 + 2] = [0.5, 0.5, 0, np.log(2), 1, 0.9, 0]
    return output


def ssd():
    box = np.array([64, 16, 96, 80]) / [256, 128, 256, 128]
    return np.array([[[[0, 1, 0.9, *box], [0, 2, 0.9, 0, 0, 1, 1], [-1, 1, 0.9, 0, 0, 1, 1]]]])


@pytest.mark.parametrize("output", [yolov8, yolox, ssd])
def test_detector_layouts_are_decoded_to_frame_pixels(tmp_path, output):
    found = Detector(constant_graph(tmp_path / "model.onnx", output()))(FRAME)
    assert found.boxes == pytest.approx(np.array([[64, 16, 96, 80]]), abs=0.01)
    assert found.scores == pytest.approx([0.9])


def test_an_unknown_layout_is_refused(tmp_path):
    with pytest.raises(EdgeReidError, match="not a YOLOv8"):
        Detector(constant_graph(tmp_path / "model.onnx", np.zeros((1, 10))))


def test_a_fixed_batch_embedder_is_wrapped_and_needs_calibrating(tmp_path):
    model = parser.parse_model(f"""{HEADER} g (float[4, 3, 32, 16] x) => (float[4, 3, 1, 1] y) {{
        y = GlobalAveragePool(x)
    }}""")
    onnx.save(model, tmp_path / "my model.onnx")
    embedder = Embedder(wrap_embedder(tmp_path / "my model.onnx", "rgb01", tmp_path).folder)
    blue, red = (np.full((9, 9, 3), colour, np.uint8) for colour in ((255, 0, 0), (0, 0, 255)))
    assert embedder([blue] * 4 + [red]) == pytest.approx(np.array([[0, 0, 1]] * 4 + [[1, 0, 0]]))
    with pytest.raises(EdgeReidError, match="calibrate"):
        Gallery(embedder=embedder)
