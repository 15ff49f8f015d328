"""ROS messages and recordings, with no ROS. tests/deploy has the node."""

import json
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore
from scenery import edgereid

from edge_reid import EdgeReidError
from edge_reid.images import encode_jpeg
from edge_reid.media import ros_images
from edge_reid.media.sources import open_source

STORE = get_typestore(Stores.ROS2_HUMBLE)
SMOOTH = cv2.resize(np.array([[[250, 120, 30], [200, 100, 60]]], np.uint8), (16, 6))


def fields(pixels, encoding, padding=0, big=False):
    rows = (
        pixels.astype(pixels.dtype.newbyteorder(">" if big else "<"))
        .reshape(len(pixels), -1)
        .view(np.uint8)
    )
    rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=77)
    size = {"height": len(pixels), "width": pixels.shape[1], "step": rows.shape[1]}
    return size | {"encoding": encoding, "is_bigendian": int(big), "data": rows.ravel()}


def bayer(pattern):
    channels = np.tile(np.reshape(["bgr".index(colour) for colour in pattern], (2, 2)), (3, 8))
    return np.take_along_axis(SMOOTH, channels[..., None], 2)


@pytest.mark.parametrize(
    ("encoding", "pixels"),
    [
        ("bgr8", SMOOTH),
        ("8UC3", SMOOTH),
        ("rgb8", SMOOTH[..., ::-1]),
        ("rgba8", cv2.cvtColor(SMOOTH, cv2.COLOR_BGR2RGBA)),
        ("rgb16", SMOOTH[..., ::-1] * np.uint16(256)),
        ("bgr16", SMOOTH * np.uint16(16)),  # twelve bits
        ("yuv422", cv2.cvtColor(SMOOTH, cv2.COLOR_BGR2YUV_UYVY)),
        ("yuv422_yuy2", cv2.cvtColor(SMOOTH, cv2.COLOR_BGR2YUV_YUYV)),
        *((f"bayer_{pattern}8", bayer(pattern)) for pattern in ("rggb", "bggr", "gbrg", "grbg")),
    ],
)
@given(padding=st.integers(0, 9), big=st.booleans())
def test_every_encoding_gives_the_same_picture_at_any_stride(encoding, pixels, padding, big):
    picture = ros_images.picture(SimpleNamespace(**fields(pixels, encoding, padding, big)))
    assert np.abs(picture.astype(int) - SMOOTH).max() <= 8


@pytest.mark.parametrize(
    "change", [{"encoding": "32FC1"}, {"step": 10}, {"height": 99}, {"width": 0}]
)
def test_a_message_that_makes_no_picture_is_refused(change):
    with pytest.raises(EdgeReidError):
        ros_images.picture(SimpleNamespace(**fields(SMOOTH, "bgr8") | change))


def test_depth_is_in_metres():
    for pixels, encoding in (
        (np.full((2, 3), 1500, np.uint16), "16UC1"),
        (np.full((2, 3), 1.5, np.float32), "32FC1"),
    ):
        assert ros_images.depth(
            SimpleNamespace(**fields(pixels, encoding, 3, True))
        ) == pytest.approx(1.5)


def test_time_goes_on_through_a_loop_and_missing_stamps():
    clock, stamps = ros_images.Clock(), [100, 100.5, 7, 7.25, 0, 0, 200]
    assert [clock.time(stamp, arrival) for arrival, stamp in enumerate(stamps)] == [
        0,
        0.5,
        1.5,
        1.75,
        2.75,
        3.75,
        4.75,
    ]


def write_bag(path, plugin, frames, topics):
    with Writer(path, version=9, storage_plugin=plugin) as writer:
        for topic in topics:
            kind = f"sensor_msgs/msg/{'Compressed' * topic.endswith('compressed')}Image"
            connection = writer.add_connection(topic, kind, typestore=STORE)
            for number, frame in enumerate(frames):
                stamp = STORE.types["builtin_interfaces/msg/Time"](50, number * 10**8)
                body = fields(frame[..., ::-1], "rgb8", 2)
                if topic.endswith("compressed"):
                    body = {"format": "jpeg", "data": np.frombuffer(encode_jpeg(frame), np.uint8)}
                message = STORE.types[kind](
                    STORE.types["std_msgs/msg/Header"](stamp, "camera"), **body
                )
                writer.write(connection, 10**9 + number * 10**8, STORE.serialize_cdr(message, kind))
    return path


@pytest.mark.parametrize("plugin", list(StoragePlugin))
def test_a_bag_as_a_folder_or_as_its_bare_file(frames, tmp_path, plugin):
    bag = write_bag(
        tmp_path / "bag", plugin, frames[:4], ["/camera/image_raw", "/camera/depth/image"]
    )
    for path in (bag, next(bag.glob("bag*"))):
        read = list(open_source(str(path)))
        assert [frame.time for frame in read] == pytest.approx([0, 0.1, 0.2, 0.3])
        assert (read[3].image == frames[3]).all()


def test_running_on_a_bag_asks_which_camera(frames, tmp_path):
    bag = write_bag(
        tmp_path / "bag", StoragePlugin.MCAP, frames[:5], ["/front/compressed", "/back"]
    )
    with pytest.raises(EdgeReidError, match="choose --topic /back or --topic /front/compressed"):
        open_source(str(bag))
    lines = edgereid("run", bag, "--topic", "front/compressed", "--jsonl", "-").stdout.splitlines()
    assert len(lines) == 5 and len(json.loads(lines[-1])["people"]) >= 3
    (tmp_path / "broken.mcap").write_bytes(next(bag.glob("*.mcap")).read_bytes()[:999])
    with pytest.raises(EdgeReidError, match="not a readable ROS bag"):
        open_source(str(tmp_path / "broken.mcap"))
