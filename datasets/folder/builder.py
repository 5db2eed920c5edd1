from facedi_tf.training.builder import ScanBuilder


class Folder(ScanBuilder):
    """A user's own depth images, point clouds or meshes."""

    MANUAL_DOWNLOAD_INSTRUCTIONS = "Put each person's scans in <manual_dir>/<subject>/."
