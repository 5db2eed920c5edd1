from facedi_tf.training.builder import ScanBuilder


class Eurecom(ScanBuilder):
    """EURECOM KinectFaceDB: 52 people in two sessions of nine variations, with landmarks."""

    HOMEPAGE = "http://rgb-d.eurecom.fr/"
    MANUAL_DOWNLOAD_INSTRUCTIONS = "Get a licence from the homepage, and unpack the dataset into manual_dir."
