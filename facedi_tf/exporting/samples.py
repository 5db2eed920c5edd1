"""Inputs for calibrating and checking an export."""

import itertools
from collections.abc import Callable, Iterator

import numpy as np

from facedi_tf.bundles import Bundle
from facedi_tf.bundles.lite import Arrays, LiteModel
from facedi_tf.bundles.refusals import SURE
from facedi_tf.corpora import Corpus
from facedi_tf.errors import FacediError, ScanError
from facedi_tf.preprocessing import Preprocessing, depth_images
from facedi_tf.recognition import Recognizer
from facedi_tf.recognition.runners.sight import Sight
from facedi_tf.recognition.runners.thesis import thesis_face
from facedi_tf.scans import Scan

Sample = tuple[str, Arrays]  # a signature's name and inputs


def samples(bundle: Bundle, corpus: Corpus, count: int) -> list[Sample]:
    found = list(itertools.islice(_stream(bundle, corpus), count))
    if len(found) < 8:
        raise FacediError(f"{corpus.source}: has too few usable scans to check an export; it needs 8")
    return found


def _stream(bundle: Bundle, corpus: Corpus) -> Iterator[Sample]:
    inputs_of = _for_thesis(bundle) if bundle.kind == "thesis" else _for_compact(bundle)
    for index in np.random.default_rng(0).permutation(len(corpus.records)):
        try:
            yield from inputs_of(corpus.read(corpus.records[index]).scan)
        except ScanError:
            continue


def _for_thesis(bundle: Bundle) -> Callable[[Scan], Iterator[Sample]]:
    settings = Preprocessing(**bundle.settings["preprocessing"])

    def inputs(scan: Scan) -> Iterator[Sample]:
        image = depth_images(thesis_face(scan, settings), settings=settings)[0]
        yield "embed_image", {"depth_image": image.astype(np.float32)}

    return inputs


def _for_compact(bundle: Bundle) -> Callable[[Scan], Iterator[Sample]]:
    recognizer, sight = Recognizer(bundle), Sight(LiteModel(bundle.tflite))

    def inputs(given: Scan) -> Iterator[Sample]:
        face = recognizer.analyse(given)
        scan = face.scan  # upright, in mm
        # A lower belief is near a decision of the graph's, which rounding could tip.
        if min(face.confidence, *(sight.find(each)["person"].max() for each in (scan, Scan(scan.points)))) < SURE:
            return
        yield "embed_points", {"points": scan.points}
        yield "find_points", {"points": scan.points}
        yield "embed_points_at", {"points": scan.points, "place": face.place}
        if scan.depth is not None and scan.camera is not None:
            frame = {"depth": scan.depth, "intrinsics": scan.camera.intrinsics}
            if not scan.camera.distortion:
                yield "embed_depth", frame
            frame = frame | {"distortion": scan.camera.coefficients}
            yield "embed_lens_depth", frame
            yield "find_depth", frame
            yield "embed_depth_at", frame | {"place": face.place}

    return inputs
