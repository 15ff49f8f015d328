"""ROS recordings, read with no ROS installed: rosbag2 folders, and MCAP, SQLite and ROS 1 files."""

from collections.abc import Generator
from contextlib import closing
from pathlib import Path

from edge_reid.arrays import Image
from edge_reid.errors import EdgeReidError, first_line, require
from edge_reid.media import ros_images

_KINDS = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")


def is_bag(path: Path) -> bool:
    return path.suffix.lower() in (".mcap", ".db3", ".bag") or (path / "metadata.yaml").is_file()


def read_bag(
    path: Path, topic: str | None
) -> tuple[float | None, Generator[tuple[float, Image], None, None]]:
    """A topic's mean frame rate, and its frames. By default, the only one that is not of depth."""
    require("rosbags", extra="ros")
    from rosbags.highlevel import AnyReader
    from rosbags.typesys import Stores, get_typestore

    try:
        reader = AnyReader([path], default_typestore=get_typestore(Stores.ROS2_HUMBLE))
        reader.open()
    except Exception as error:  # those of three containers share no base class
        raise EdgeReidError(f"{path}: not a readable ROS bag: {first_line(error)}") from error
    topics = {
        name: info
        for name, info in reader.topics.items()
        if info.msgtype in _KINDS and info.msgcount
    }
    if topic:
        chosen = [name for name in topics if name.lstrip("/") == topic.lstrip("/")]
    else:
        chosen = [name for name in topics if "depth" not in name.lower()]
    if len(chosen) != 1:
        reader.close()
        choices = " or ".join(f"--topic {name}" for name in topics)
        raise EdgeReidError(f"{path}: " + (f"choose {choices}" if topics else "it holds no images"))

    def frames() -> Generator[tuple[float, Image], None, None]:
        clock = ros_images.Clock()
        with closing(reader):
            try:
                for connection, recorded, data in reader.messages(topics[chosen[0]].connections):
                    message = reader.deserialize(data, connection.msgtype)
                    time = clock.time(ros_images.stamp_seconds(message), recorded * 1e-9)
                    yield time, ros_images.picture(message)
            except Exception as error:
                raise EdgeReidError(f"{path}: {first_line(error)}") from error

    count = topics[chosen[0]].msgcount
    return (
        count - 1
    ) * 1e9 / reader.duration if count > 1 and reader.duration > 1 else None, frames()
