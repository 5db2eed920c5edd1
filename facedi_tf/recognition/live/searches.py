"""When a visit searches the gallery, and how much of the rate of strangers named each search may use.

Every search is one more chance for a stranger, so the shares of a visit sum to 1, however long it lasts. Nothing
here looks at a score.
"""

import math
from dataclasses import dataclass

_MAIN_SEARCHES = 4  # for the first seconds near the camera, when the evidence is as good as it will get
_MAIN_SHARE = 0.2  # each
_MAIN_WAIT_SECONDS = 0.45
_NEAR_WORTH = 0.45  # of a whole frontal face at about a metre
_BETTER_WORTH = 1.4  # as a ratio, for another search at once
_FIRST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS = 0.5, 4.0  # for another search on frames that are only newer
_EARLY_SEARCHES = 4  # so many use half of what the main ones leave


@dataclass
class Searches:
    main: int = 0
    others: int = 0
    worth: float = 0.0
    last: float = 0.0
    wait: float = _FIRST_WAIT_SECONDS

    def hasten(self) -> None:
        """Make the next search due now, as after an enrolment. It gets no larger share for that."""
        self.last = -math.inf

    def next(self, now: float, worth: float) -> float | None:
        """If a search is due, count it and give its `chances`: one over its share. `worth` is the best frame's."""
        if self.main < _MAIN_SEARCHES and worth >= _NEAR_WORTH:
            if self.main and now - self.last < _MAIN_WAIT_SECONDS:
                return None
            self.main, self.worth, self.last = self.main + 1, worth, now
            return 1 / _MAIN_SHARE
        if worth >= _BETTER_WORTH * self.worth:
            self.worth, self.wait = worth, _FIRST_WAIT_SECONDS
        elif now - self.last >= self.wait:
            self.wait = min(2 * self.wait, _LONGEST_WAIT_SECONDS)
        else:
            return None
        self.others, self.last = self.others + 1, now
        later = self.others + _EARLY_SEARCHES
        return later * (later - 1) / (_EARLY_SEARCHES * (1 - _MAIN_SEARCHES * _MAIN_SHARE))
