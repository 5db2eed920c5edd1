from facedi_tf.training.builder import ScanBuilder


class Bosphorus(ScanBuilder):
    """Bosphorus: 4,666 scans of 105 people, with expressions, poses, occlusions and landmarks."""

    HOMEPAGE = "http://bosphorus.ee.boun.edu.tr/"
    CITATION = "Savran et al., Bosphorus Database for 3D Face Analysis, BIOID 2008."
    MANUAL_DOWNLOAD_INSTRUCTIONS = "Get a licence from the homepage, and unpack BosphorusDB into manual_dir."
