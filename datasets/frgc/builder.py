from facedi_tf.training.builder import ScanBuilder


class Frgc(ScanBuilder):
    """Face Recognition Grand Challenge v2: 4,007 laser scans of 466 people, and a training part."""

    HOMEPAGE = "https://cvrl.nd.edu/projects/data/"
    MANUAL_DOWNLOAD_INSTRUCTIONS = "Get a licence from the homepage, and unpack FRGC-2.0-dist into manual_dir."
