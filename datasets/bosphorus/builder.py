from facedi_tf.training.builder import ScanBuilder


class Bosphorus(ScanBuilder):
    """Bosphorus: 4,666 scans of 105 people, with expressions, poses, occlusions and landmarks."""

    HOMEPAGE = "http://bosphorus.ee.boun.edu.tr/"
    MANUAL_DOWNLOAD_INSTRUCTIONS = "Get a licence from the homepage, and unpack BosphorusDB into manual_dir."
