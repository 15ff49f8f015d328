"""The node. One thread runs all its callbacks, so they take turns at the pipeline."""

import logging
import math
import sys
from collections import deque
from contextlib import suppress
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from time import monotonic
from typing import Any

import msgspec
import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from geometry_msgs.msg import Point, PointStamped
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import String

from edge_reid import EdgeReidError, Pipeline
from edge_reid.arrays import Array
from edge_reid.media import ros_images
from edge_reid.media.drawing import annotate
from edge_reid.media.outputs import frame_record
from edge_reid.runtime.people import People, Target
from edge_reid.timing import Meter
from edgereid_ros import commands, messages

PARAMETERS = {
    **dict.fromkeys(["gallery", "model", "detector", "engine", "precision", "follow"], ""),
    **{"modality": "colour", "threads": 1, "fov": 70.0},
}
# Sensor-data QoS, but with room for one message, so that it is always the newest.
_NEWEST = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
_SILENT_SECONDS = 3
_DEPTH_SECONDS = 0.1  # between a frame and its depth image, at most


class EdgeReidNode(Node):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("edgereid")
        given: dict[str, Any] = {
            name: self.declare_parameter(name, value).value for name, value in PARAMETERS.items()
        }
        given = {name: None if value == "" else value for name, value in given.items()}
        followed = given.pop("follow")
        self._pipeline = pipeline = Pipeline(embedder=given.pop("model"), **given)
        pipeline.follow(followed)
        self.get_logger().info(f"{pipeline.gallery.embedder.choice}; {pipeline.detector.choice}")

        self._frames, self._heard_at, self._problem = 0, monotonic(), ""
        self._clock_of_frames, self._meter = ros_images.Clock(), Meter(pipeline.stopwatch)
        self._people: People | None = None
        self._info: CameraInfo | None = None
        self._depths = deque[Image](maxlen=4)

        self._texts = {
            name: self.create_publisher(String, f"~/{name}", 50)
            for name in ("results", "events", "replies")
        }
        self._target = self.create_publisher(PointStamped, "~/target", 10)
        self._annotated = self.create_publisher(Image, "~/annotated", 1)
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._vision = import_module("vision_msgs.msg") if find_spec("vision_msgs") else None
        if self._vision:
            self._detections = self.create_publisher(
                self._vision.Detection2DArray, "~/detections", 10
            )
        else:
            self.get_logger().warning("vision_msgs is not installed, so there is no ~/detections")

        self._topic = self.resolve_topic_name("image")
        self._kind = CompressedImage if self._topic.endswith("/compressed") else Image
        self._camera = self.create_subscription(self._kind, "image", self._on_image, _NEWEST)
        self.create_subscription(
            CameraInfo, "camera_info", partial(setattr, self, "_info"), _NEWEST
        )
        self.create_subscription(Image, "depth", lambda image: self._depths.append(image), _NEWEST)
        for kind in commands.KINDS:
            self.create_subscription(String, f"~/{kind}", partial(self._on_command, kind), 10)
        self.create_timer(1, self._report)

    def _on_image(self, message: Image | CompressedImage) -> None:
        self._heard_at, self._problem = monotonic(), ""
        try:
            self._process(message)
        except EdgeReidError as error:
            self._problem = str(error)

    def _process(self, message: Image | CompressedImage) -> None:
        pipeline, header = self._pipeline, message.header
        with pipeline.stopwatch.stage("read"):
            frame = ros_images.picture(message)
        height, width = frame.shape[:2]
        if (camera := messages.intrinsics(self._info, width, height)) is not None:
            pipeline.fov = math.degrees(2 * math.atan(width / 2 / camera[0]))
        stamp = ros_images.stamp_seconds(message)
        self._people = people = pipeline.process(
            frame, self._clock_of_frames.time(stamp, self._heard_at)
        )
        self._frames += 1

        origin = {
            "stamp": {"sec": header.stamp.sec, "nanosec": header.stamp.nanosec},
            "frame_id": header.frame_id,
        }
        with pipeline.stopwatch.stage("write"):
            self._say("results", frame_record(self._frames, people) | origin)
            for event in people.events:
                self._say("events", msgspec.to_builtins(event) | origin)
            if self._vision:
                self._detections.publish(messages.detections(self._vision, header, people))
            if self._annotated.get_subscription_count():
                self._annotated.publish(
                    Image(header=header, **messages.image_fields(annotate(frame, people)))
                )
            if people.target and people.target.visible:
                point = self._locate(people.target, (width, height), camera, stamp)
                self._target.publish(PointStamped(header=header, point=point))

    def _locate(
        self, target: Target, size: tuple[int, int], camera: Array | None, stamp: float
    ) -> Point:
        if camera is None:
            focal = size[0] / 2 / math.tan(math.radians(self._pipeline.fov) / 2)
            camera = np.array([focal, focal, size[0] / 2, size[1] / 2])
        delays = [abs(ros_images.stamp_seconds(each) - stamp) for each in self._depths]
        near = min(delays, default=math.inf) <= _DEPTH_SECONDS
        depth = ros_images.depth(self._depths[int(np.argmin(delays))]) if near else None
        x, y, z = messages.target_point(target, size, camera, depth)
        return Point(x=x, y=y, z=z)

    def _on_command(self, kind: str, message: String) -> None:
        reply = commands.obey(kind, message.data, self._pipeline, self._people)
        if not reply["ok"]:
            self.get_logger().warning(f"{kind}: {reply['error']}")
        self._say("replies", reply)

    def _say(self, topic: str, value: object) -> None:
        self._texts[topic].publish(String(data=msgspec.json.encode(value).decode()))

    def _report(self) -> None:
        problem = self._problem
        if monotonic() - self._heard_at > _SILENT_SECONDS:
            self._match_the_camera()
            problem = (
                f"no {self._kind.__name__} comes on {self._topic} (QoS: best effort, volatile)"
            )
        if problem:
            self.get_logger().warning(problem, throttle_duration_sec=10)
        rates = self._meter.read(self._frames)
        values = {"frames": self._frames, "fps": rates["fps"]} | {
            f"{k} ms": v for k, v in rates["ms"].items()
        }
        status = DiagnosticStatus(
            level=DiagnosticStatus.WARN if problem else DiagnosticStatus.OK,
            name=self.get_fully_qualified_name(),
            hardware_id=self._topic,
            message=problem or "running",
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
        report = DiagnosticArray(status=[status])
        report.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(report)

    def _match_the_camera(self) -> None:
        """A topic's name only hints at its type, so take the other if that is what is published."""
        other = Image if self._kind is CompressedImage else CompressedImage
        published = {info.topic_type for info in self.get_publishers_info_by_topic(self._topic)}
        if published == {f"sensor_msgs/msg/{other.__name__}"}:
            self.destroy_subscription(self._camera)
            self._kind, self._camera = (
                other,
                self.create_subscription(other, "image", self._on_image, _NEWEST),
            )


def main() -> None:
    logging.basicConfig(format="%(message)s")
    rclpy.init()
    try:
        with suppress(KeyboardInterrupt, ExternalShutdownException):
            rclpy.spin(EdgeReidNode())
    except EdgeReidError as error:
        sys.exit(f"error: {error}")
    finally:
        rclpy.try_shutdown()


if __name__ == "__main__":
    main()
