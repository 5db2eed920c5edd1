"""Short rendered videos, and the real one."""

from dataclasses import replace
from functools import cache

import numpy as np
from PIL import Image

from facedi_tf.scans import read_camera
from facedi_tf.synthesis.capture import Conditions
from facedi_tf.synthesis.procedural import procedural_model
from facedi_tf.synthesis.walkups import Pose, Walker, film, look_around
from tests.faces import head

FPS = 8


def walker(person, path, seed=0):
    return Walker(head(person), path, 100 * person + seed, Conditions("laser", field=360), speckled=False)


def filmed(*walkers):
    return list(film(procedural_model(), walkers, FPS))


def standing(start, end, **place):
    return [Pose(start, **place), Pose(end, **place)]


@cache
def still(person):
    """Five frames of someone at the camera, with no times."""
    return untimed(filmed(walker(person, standing(0, 0.5)))[:5])


@cache
def empty():
    return untimed(filmed(walker(0, standing(0, 0)))[-1:] * 10)


@cache
def looking_around(person):
    return filmed(walker(person, look_around(), seed=1))


def untimed(frames):
    return [replace(frame, time=None) for frame in frames]


def real_video(data):
    """Its frames as they are stored, and its camera."""
    folder = data / "truedepth-video"
    return [np.asarray(Image.open(folder / f"frame-{i}.png")) for i in range(45)], read_camera(folder / "camera.json")
