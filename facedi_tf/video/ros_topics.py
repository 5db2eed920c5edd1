"""Which of a ROS bag's topics hold its depth, and that depth's intrinsics."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from facedi_tf.errors import ScanError
from facedi_tf.video import ros_messages
from facedi_tf.video.ros_messages import Message

Reader = Any  # rosbags is optional

_IMAGE, _COMPRESSED, _INFO = (f"sensor_msgs/msg/{name}" for name in ("Image", "CompressedImage", "CameraInfo"))
_TRANSPORT = re.compile(r"/(compressed|compressedDepth)$")
_CONTENT = re.compile(r"depth|distance|(?<![a-z])ir(?![a-z])|infra|ampl|intens|confid|reflect|thermal|gr[ae]y|noise")
_WARPED = re.compile(r"aligned|registered|_to_|/q?hd/")  # to the colour camera, which loses detail
_WARPED_TO = re.compile(r"_to_[^/]*")


def messages(reader: Reader, topic: str) -> Iterator[Message]:
    return (reader.deserialize(raw, each.msgtype) for each, _, raw in reader.messages(reader.topics[topic].connections))


def depth_topic(reader: Reader, asked: str | None) -> str:
    """Infrared, amplitude and confidence have the same encodings as depth, so the names must tell them apart."""
    images = _topics(reader, _IMAGE, _COMPRESSED)
    named = [name for name in images if (name.strip("/") == asked.strip("/") if asked else _depth_by_name(name) >= 0)]
    encodings = {name: ros_messages.encoding(next(messages(reader, name))) for name in named}
    candidates = [name for name in named if encodings[name] in ros_messages.PIXEL_TYPES]
    if not candidates:
        wanted = f"no depth images on {asked}" if asked else "no depth images"
        raise ScanError(f"holds {wanted} (16UC1, mono16 or 32FC1); its images are: {', '.join(images) or 'none'}")
    candidates = _best(candidates, lambda name: (_depth_by_name(name), not _WARPED.search(name)))
    candidates = _best(candidates, lambda name: (encodings[name] != "mono16", reader.topics[name].msgtype == _IMAGE))
    if len({_stream(name) for name in candidates}) > 1:
        raise ScanError(f"holds several depth streams; choose a topic from {', '.join(candidates)}")
    return max(candidates, key=lambda name: reader.topics[name].msgcount)


def info_topic(reader: Reader, topic: str) -> str:
    """By ROS's convention, an image's intrinsics are beside it. Any others would be another camera's."""
    beside = _best([name for name in _topics(reader, _INFO) if _namespace(name) == _namespace(topic)], _depth_by_name)
    if len(beside) != 1:
        raise ScanError(f"needs one camera_info beside {topic}, and has {len(beside)}; pass a camera")
    return beside[0]


def is_rectified(topic: str) -> bool:
    return "rect" in topic.removeprefix(_namespace(topic))


def _topics(reader: Reader, *types: str) -> list[str]:
    return [name for name, topic in reader.topics.items() if topic.msgtype in types and topic.msgcount]


def _best(names: list[str], merit: Callable[[str], Any]) -> list[str]:
    highest = max(map(merit, names), default=None)
    return [name for name in names if merit(name) == highest]


def _depth_by_name(topic: str) -> int:
    """1 for depth, -1 for something else, or 0 if the name does not say. Its last word counts, as in depth/ir."""
    words = _CONTENT.findall(_WARPED_TO.sub("", _TRANSPORT.sub("", topic)).lower())
    return 0 if not words else 1 if words[-1] in ("depth", "distance") else -1


def _namespace(topic: str) -> str:
    return _TRANSPORT.sub("", topic).rpartition("/")[0]


def _stream(topic: str) -> str:
    """One name for a camera's raw, rectified and compressed images."""
    return _namespace(topic) if _depth_by_name(topic) else re.sub(r"_(raw|rect)", "", _TRANSPORT.sub("", topic))
