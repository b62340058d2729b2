"""How long a server that limits its callers asks them to wait."""

import math
import re
import time
from email.utils import mktime_tz, parsedate_tz

from string_runtime.effects.http.request import Response

_SECONDS = re.compile(r"[0-9]{1,10}(\.[0-9]+)?")
# A reset above this is a moment, and not a number of seconds.
_EPOCH = 1_000_000_000
_MOST_TRIES = 8
_UNASKED_WAITS = (0.5, 1, 2)
_SHORTEST_WAIT = 0.1


def asked_wait(response: Response) -> int | None:
    """In seconds, by `Retry-After` or else by the reset of a limit that is used up."""
    asked = response.header("retry-after").strip()
    if _SECONDS.fullmatch(asked):
        return math.ceil(float(asked))
    if (date := parsedate_tz(asked)) and 1970 < date[0] < 3000:
        return _until(mktime_tz(date))
    for prefix in ("x-ratelimit", "x-rate-limit", "ratelimit"):
        reset = response.header(f"{prefix}-reset").strip()
        if response.header(f"{prefix}-remaining").strip() == "0" and _SECONDS.fullmatch(reset):
            return _until(float(reset)) if float(reset) > _EPOCH else math.ceil(float(reset))
    return None


def wait_before_retry(response: Response, retries: int) -> float | None:
    """None unless the server turned the request away for now, so that it has had no effect."""
    if response.status not in (429, 403, 503) or retries >= _MOST_TRIES:
        return None
    asked = asked_wait(response)
    if asked is not None:
        return max(asked, _SHORTEST_WAIT)
    if response.status == 429 and retries < len(_UNASKED_WAITS):
        return _UNASKED_WAITS[retries]
    return None


def _until(moment: float) -> int:
    return max(0, math.ceil(moment - time.time()))
