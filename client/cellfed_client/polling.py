"""When to ask again. A stock SuperLink answers every pull at once, and each costs it milliseconds."""

import time
from collections import deque

_SHORTEST_SECONDS = 0.008
_PAUSE_SHARE = 0.1  # of the wait so far, which bounds the delay that polling adds
_QUIET_SHARE = 0.75  # of the latest waits. Below 1, so that sleeping too long corrects itself
_LONGEST_QUIET_SECONDS = 2.0


class Polling:
    """Rounds are alike, so keep quiet for most of the usual wait, and then ask less and less often."""

    def __init__(self, longest_pause_seconds: float) -> None:
        self._longest_pause_seconds = longest_pause_seconds
        self._waits: deque[float] = deque([0.0], maxlen=3)
        self.begin()

    def begin(self) -> None:
        self._began, self._has_news = time.monotonic(), False

    def note_news(self) -> None:
        if not self._has_news:
            self._waits.append(time.monotonic() - self._began)
        self._has_news = True

    def pause_seconds(self, asked_at: float) -> float:
        """After a pull that found nothing. One that the SuperLink held has waited enough."""
        quiet = 0.0 if self._has_news else min(_QUIET_SHARE * min(self._waits), _LONGEST_QUIET_SECONDS)
        pause = min(_SHORTEST_SECONDS + _PAUSE_SHARE * (asked_at - self._began), self._longest_pause_seconds)
        return max(max(asked_at + pause, self._began + quiet) - time.monotonic(), 0)
