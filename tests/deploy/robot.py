"""A camera and a listener round the real node; test_node.py runs it with only loopback.

It prints what it saw as JSON.
"""

import array
import json
import signal
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PointStamped
from rclpy.qos import qos_profile_sensor_data as sensor_data
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Header, String

from edge_reid.images import encode_jpeg, read_image

folder = Path(sys.argv[1])
picture, heard, seen = read_image(folder / "scene.png"), defaultdict(list), {}
rclpy.init()
robot = rclpy.create_node("robot")
for kind, topic in [
    *((String, f"/edgereid/{name}") for name in ("results", "events", "replies")),
    *((PointStamped, "/edgereid/target"), (DiagnosticArray, "/diagnostics")),
]:
    robot.create_subscription(
        kind, topic, lambda m, key=topic: heard[key.split("/")[-1]].append(m), 100
    )
asks = {
    name: robot.create_publisher(String, f"/edgereid/{name}", 10)
    for name in ("enroll", "forget", "follow")
}
info = robot.create_publisher(CameraInfo, "/camera_info", sensor_data)
depth = robot.create_publisher(Image, "/depth", sensor_data)
stamps = iter(range(10**9, 10**12, 10**8))


def raw(header, pixels, encoding):
    rows = np.pad(pixels.reshape(len(pixels), -1).view(np.uint8), ((0, 0), (0, 6)))
    size = {"height": len(pixels), "width": pixels.shape[1], "step": rows.shape[1]}
    return Image(header=header, encoding=encoding, data=array.array("B", rows.tobytes()), **size)


def send(metres=None):
    header = Header(frame_id="optical")
    header.stamp.sec, header.stamp.nanosec = divmod(next(stamps), 10**9)
    if metres:
        info.publish(CameraInfo(width=640, height=480, k=[500.0, 0, 320, 0, 500, 240, 0, 0, 1]))
        depth.publish(raw(header, np.full((120, 160), 1000 * metres, np.uint16), "16UC1"))
    if camera.msg_type is Image:
        camera.publish(raw(header, picture[..., ::-1].copy(), "rgb8"))
    else:
        camera.publish(CompressedImage(header=header, format="jpeg", data=encode_jpeg(picture)))
    return [header.stamp.sec, header.stamp.nanosec]


def until(topic, wanted=lambda message: True, act=send):
    """The next message of a topic that is as wanted, while `act` is done ten times a second."""
    heard[topic].clear()
    for _ in range(600):
        act()
        end = time.monotonic() + 0.1
        while time.monotonic() < end:
            rclpy.spin_once(robot, timeout_sec=0.02)
        for message in heard[topic]:
            message = json.loads(message.data) if isinstance(message, String) else message
            if wanted(message):
                return message
    sys.exit(f"nothing as wanted came on {topic}")


def ask(kind, text):
    once = iter([String(data=text)])
    return until("replies", act=lambda: [asks[kind].publish(message) for message in once])


def names(result):
    return [person["name"] for person in result["people"]]


with (folder / "node.log").open("w") as log:
    options = ["--ros-args", "--params-file", sys.argv[2], "-r", "image:=/camera/picture"]
    node = subprocess.Popen([sys.executable, "-m", "edgereid_ros.node", *options], stderr=log)
try:
    silent = until(
        "diagnostics", lambda report: report.status[0].message != "running", lambda: None
    )
    seen["silent"] = silent.status[0].message
    camera = robot.create_publisher(Image, "/camera/picture", sensor_data)
    seen["arrived"] = until("events")
    seen["refused"] = [ask("follow", "Nobody"), ask("enroll", '{"name": 3}')]
    seen["enrolled"] = ask("enroll", "Zoë")
    seen["result"] = until("results", lambda result: names(result) == ["Zoë"])
    ask("follow", "Zoë")
    rough = until("target").point
    target = until("target", lambda message: message.point.z == 2.5, lambda: send(2.5))
    seen["target"] = [rough.z, target.header.frame_id, target.point.x, target.point.y]
    robot.create_subscription(
        Image, "/edgereid/annotated", lambda m: heard["annotated"].append(m), sensor_data
    )
    seen["annotated"] = until("annotated").width

    robot.destroy_publisher(camera)
    camera = robot.create_publisher(CompressedImage, "/camera/picture", sensor_data)
    until("diagnostics", lambda report: "CompressedImage" in report.status[0].message, lambda: None)
    seen["compressed"] = names(until("results"))
    ask("forget", "Zoë")
    seen["forgotten"] = names(until("results", lambda result: names(result) != ["Zoë"]))
finally:
    node.send_signal(signal.SIGCONT)
    node.send_signal(signal.SIGINT)
print(json.dumps(seen | {"status": node.wait()}))
