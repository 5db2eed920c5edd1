"""Telling a disparity image, in which nearer is larger, from a depth image."""

import re

import numpy as np

ADVICE = "convert it to depth (focal length x baseline / disparity)"
_NAME = re.compile(r"disparity|(^|[\W_])disp\d*($|[\W_])", re.IGNORECASE)
_JUMP = 0.06  # between neighbours, as a share of their value
_LEAST_RUN = 8  # pixels
_LEAST_HOLLOW_SHARE = 0.75


def is_named_disparity(name: str) -> bool:
    return bool(_NAME.search(name)) and "depth" not in name.lower()


def looks_like_disparity(depth: np.ndarray) -> bool:
    """A hint for a frame that showed no face. Things bulge toward a camera, but disparity read as depth is hollow.

    It looks at the unbroken runs, along rows, that have no reading or smaller values at both ends: in disparity,
    those are the things in front.
    """
    values = np.pad(depth, ((0, 0), (1, 1))).ravel()
    ends = np.flatnonzero(np.abs(np.diff(values)) > _JUMP * np.maximum(values[1:], values[:-1]))
    first, last = ends[:-1] + 1, ends[1:]
    is_inside = (first % (depth.shape[1] + 2) > 1) & (last % (depth.shape[1] + 2) < depth.shape[1])
    is_peak = (values[first - 1] < values[first]) & (values[last + 1] < values[last])
    first, last = (end[is_inside & is_peak & (last - first >= _LEAST_RUN)] for end in (first, last))
    bulge = values[(first + last) // 2] / ((values[first] + values[last]) / 2) - 1
    weight = np.abs(bulge) * (last - first)
    return len(first) >= _LEAST_RUN and bool(weight[bulge > 0].sum() > _LEAST_HOLLOW_SHARE * weight.sum())
