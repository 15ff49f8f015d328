"""The ROS 2 node, on real rclpy and Fast DDS, in a network namespace that has only loopback."""

import json
import os
import subprocess
import sys
from dataclasses import field, make_dataclass
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
from scenery import LEFT, MIDDLE, RIGHT, write_image
from servers import find_tool, missing

from edge_reid.images import resize_crop
from scripts.environment import ROOT

PACKAGE = ROOT / "deploy" / "ros2" / "edgereid_ros"


def test_the_node_from_a_silent_camera_to_following_and_forgetting(cast, tmp_path):
    if not find_spec("rclpy"):
        missing("rclpy")
    isolated = [
        find_tool("unshare"),
        "-rn",
        "sh",
        "-c",
        f'{find_tool("ip")} link set lo up && exec "$@"',
        "sh",
    ]
    if subprocess.call([*isolated, "true"]):
        missing("support for network namespaces")
    # Small, since Fast DDS drops best-effort messages that overflow its shared memory.
    write_image(tmp_path / "scene.png", resize_crop(cast.scene({0: MIDDLE}), 192, 256))
    paths = os.pathsep.join(filter(None, [str(PACKAGE), os.environ.get("PYTHONPATH")]))
    words = [
        sys.executable,
        Path(__file__).with_name("robot.py"),
        tmp_path,
        PACKAGE / "config" / "edgereid.yaml",
    ]
    env = os.environ | {"PYTHONPATH": paths, "HOME": str(tmp_path)}
    result = subprocess.run(
        [*isolated, *words], env=env, capture_output=True, text=True, timeout=240
    )
    log = (tmp_path / "node.log").read_text()
    assert result.returncode == 0, result.stderr + log
    seen = json.loads(result.stdout.splitlines()[-1])

    assert "/camera/picture" in seen["silent"] and "best effort" in seen["silent"]
    assert ("vision_msgs is not installed" in log) == (not find_spec("vision_msgs"))
    assert (seen["arrived"]["kind"], seen["arrived"]["frame_id"]) == ("arrived", "optical")
    assert [reply["ok"] for reply in seen["refused"]] == [False, False]
    assert seen["enrolled"]["person_id"] == seen["arrived"]["person_id"]
    assert seen["result"]["stamp"]["nanosec"] % 10**8 == 0 and seen["result"]["stamp"]["sec"] < 1000
    rough, frame, x, y = seen["target"]
    assert 4 < rough < 7 and frame == "optical"
    assert (x, y) == pytest.approx(((330 - 320) / 500 * 2.5, (252 - 240) / 500 * 2.5), abs=0.05)
    assert (seen["annotated"], seen["compressed"], seen["forgotten"]) == (256, ["Zoë"], [None])
    assert seen["status"] == 0 and "Traceback" not in log


def message(name, **fields):
    """A stand-in that, like rclpy's classes, takes no field that it lacks."""
    return make_dataclass(
        name,
        [(key, object, field(default_factory=kind)) for key, kind in fields.items()],
        slots=True,
    )


def test_detections_use_the_fields_of_vision_msgs_4(cast, pipeline, monkeypatch):
    monkeypatch.syspath_prepend(PACKAGE)
    from edgereid_ros.messages import detections

    centre = message("Pose2D", position=message("Point2D", x=float, y=float), theta=float)
    box = message("BoundingBox2D", center=centre, size_x=float, size_y=float)
    hypothesis = message("ObjectHypothesis", class_id=str, score=float)
    vision_msgs = SimpleNamespace(
        ObjectHypothesisWithPose=message(
            "ObjectHypothesisWithPose", hypothesis=hypothesis, pose=object
        ),
        Detection2D=message("Detection2D", header=object, results=list, bbox=box, id=str),
        Detection2DArray=message("Detection2DArray", header=object, detections=list),
    )
    ana = pipeline.gallery.enroll("Ana", cast.crops(0))
    people = cast.play(pipeline, {0: LEFT, 1: RIGHT}, 0, 1)[-1]
    first, second = detections(vision_msgs, "header", people).detections
    assert (first.id, first.header, first.bbox.center.position.x, first.bbox.size_y) == (
        str(ana),
        "header",
        70,
        150,
    )
    assert [[each.hypothesis.class_id for each in one.results] for one in (first, second)] == [
        ["person", "Ana"],
        ["person"],
    ]
    assert type(first.results[1].hypothesis.score) is type(first.bbox.size_x) is float


def test_the_launch_file_starts_what_the_package_installs():
    node = ElementTree.parse(PACKAGE / "launch" / "edgereid.launch.xml").find("node")
    assert node.get("pkg") == ElementTree.parse(PACKAGE / "package.xml").findtext("name")
    assert f'"{node.get("exec")} = ' in (PACKAGE / "setup.py").read_text()
