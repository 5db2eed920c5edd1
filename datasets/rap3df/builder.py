from facedi_tf.training.builder import ScanBuilder


class Rap3df(ScanBuilder):
    """RAP3DF: Kinect v2 frames from about 0.8 m and 1.2 m."""

    HOMEPAGE = "https://github.com/Piemontez/rap3df-database"
    MANUAL_DOWNLOAD_INSTRUCTIONS = "Put rap3df_data and rap3df_data_02 from the homepage into manual_dir."
