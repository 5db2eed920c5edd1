"""Which devices and workers train."""

import tensorflow as tf


def strategy() -> tf.distribute.Strategy:
    """Every worker in `TF_CONFIG` if it is set; else every local GPU; else one device."""
    if tf.distribute.cluster_resolver.TFConfigClusterResolver().cluster_spec():
        return tf.distribute.MultiWorkerMirroredStrategy()
    if len(tf.config.list_logical_devices("GPU")) > 1:
        return tf.distribute.MirroredStrategy()
    return tf.distribute.get_strategy()


def worker_name() -> str:
    """Empty for the chief, which is the one process that writes checkpoints and results."""
    cluster = tf.distribute.cluster_resolver.TFConfigClusterResolver()
    first = "chief" if "chief" in cluster.cluster_spec().jobs else "worker"
    is_first = not cluster.cluster_spec() or (cluster.task_type, cluster.task_id) == (first, 0)
    return "" if is_first else f"{cluster.task_type}{cluster.task_id}"


def is_chief() -> bool:
    return not worker_name()
