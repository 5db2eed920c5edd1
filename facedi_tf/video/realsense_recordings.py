"""RealSense recordings, played by their maker's library."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

from facedi_tf.errors import ScanError
from facedi_tf.extras import needed_for
from facedi_tf.scans import Scan
from facedi_tf.scans.damage import explained
from facedi_tf.video.frames import Frames, Options, guarded, labelled
from facedi_tf.video.realsense import SETTINGS, library, scan_of

_TOPIC_PREFIX = b"/device_0/sensor_"
_DEPTH_TOPIC = "*/Depth_0/image/data*"
_INDEX_BYTES = 1 << 20
_WAIT_MS = 100
_LEAST_SHARE_PLAYED = 0.9


def is_recording(path: Path) -> bool:
    """RealSense writes ROS bags with topics of its own. A .db3 lists them at the start, and a .bag in its index."""
    if path.is_dir():
        return False
    with explained(path, "a recording"), path.open("rb") as file:
        listing = file.read(_INDEX_BYTES)
        if index := re.search(rb"^#ROSBAG.{,200}?index_pos=(.{8})", listing, re.DOTALL):
            file.seek(int.from_bytes(index[1], "little"))
            listing = file.read(_INDEX_BYTES)
    return _TOPIC_PREFIX in listing


def recorded_frames(path: Path, options: Options) -> Frames:
    library()
    yield from guarded(partial(_play, path, options), path)


def _play(path: Path, options: Options) -> Iterator[Scan]:
    rs, count = library(), 0
    with explained(path, "a RealSense recording of depth"):
        config, pipeline = rs.config(), rs.pipeline(rs.context(SETTINGS))
        config.enable_device_from_file(str(path), repeat_playback=False)
        config.enable_stream(rs.stream.depth)
        device = pipeline.start(config).get_device()
        playback = device.as_playback()
        playback.set_real_time(False)  # it waits for us, and drops nothing
        while True:
            stopped = playback.current_status() == rs.playback_status.stopped  # first, as a last frame may follow it
            arrived, frames = pipeline.try_wait_for_frames(_WAIT_MS)
            if arrived:
                frame = frames.get_depth_frame()
                yield labelled(scan_of(frame, device, options), path, count, frame.timestamp / 1000)
                count += 1
            elif stopped:
                break
        listed = _frames_in_db3(path) if path.suffix.lower() == ".db3" else _frames_in_bag(path)
        if not count or count < _LEAST_SHARE_PLAYED * listed:  # at damage, it stops as if at the end
            raise ScanError(f"is damaged: only {count} of its {listed} depth frames can be played")


def _frames_in_db3(path: Path) -> int:
    with closing(sqlite3.connect(f"{path.absolute().as_uri()}?immutable=1", uri=True)) as database:
        query = "SELECT count(*) FROM messages WHERE topic_id IN (SELECT id FROM topics WHERE name GLOB ?)"
        return database.execute(query, [_DEPTH_TOPIC]).fetchone()[0]


def _frames_in_bag(path: Path) -> int:
    with needed_for("a RealSense .bag"):
        from rosbags.rosbag1 import Reader

    with Reader(path) as bag:
        return sum(topic.msgcount for name, topic in bag.topics.items() if fnmatch(name, _DEPTH_TOPIC))
