"""The names of the methods that a run reports."""

from collections.abc import Sequence

from facedi_tf.models.thesis import SCORE_WEIGHTS

COSINE, BEFORE, FLATTENED = " (cosine)", " (before fine-tuning)", " (flattened, no network)"


def fusions(descriptors: Sequence[str]) -> list[tuple[str, ...]]:
    """All the depth descriptors together, which is the main result; the thesis's groups; then each alone."""
    together = tuple(name for name in descriptors if name != "rgb")
    groups = [together, *(group for group in SCORE_WEIGHTS if set(group) <= set(descriptors))]
    return list(dict.fromkeys(filter(None, [*groups, *((name,) for name in descriptors)])))


def label(group: Sequence[str]) -> str:
    return " + ".join(group)


def method_names(descriptors: Sequence[str], mode: str) -> set[str]:
    """Those that every such run has."""
    labels = {label(group) for group in fusions(descriptors)}
    if mode == "classification":
        return labels | {name + COSINE for name in labels}
    return labels | {name + FLATTENED for name in descriptors}
