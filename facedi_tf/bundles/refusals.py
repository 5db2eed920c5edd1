"""What a compact graph's answers mean, to the graph that gives them and to the code that reads them."""

from enum import IntEnum

FAINT, LIKELY = 0.004, 0.1  # the finder's beliefs that earn a place a pass: in front of a head, and anywhere
SURELY_SOMEONE = 0.75  # the finder's belief that stands even if the locator sees nobody
SOMEONE = 0.25  # the locator's belief in a person; doubt is enough to withhold the name of the one behind
SURE = 0.9  # the belief in a face that is asked of every second try
HEAD_MM = 170.0  # two places that are closer are on one head


class Refusal(IntEnum):
    """The `refusal` output. Boards read these numbers, so they never change."""

    NONE = 0
    NO_FACE = 1
    COVERED = 2
    TOO_NEAR = 3
    NOISY = 4
    CUT_OFF = 5
    HIDDEN = 6  # the nearest person shows no face, and someone behind them does
    WRONG_SIZE = 7
