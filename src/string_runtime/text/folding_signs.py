"""What a line of a program's output says of itself: that something failed, where, or all is well.

These are conventions that many programs share. None of them names a program.
"""

import re

# A word of its own, and not a part of a name, a path or a flag such as `-Werror`.
_BEFORE, _AFTER = r"(?<![\w/.=-])", r"(?![\w/=-]|\.\w)"

FAILURE = re.compile(
    rf"{_BEFORE}(?:ERRORS?|ERR!|FAIL(?:ED|URES?)?|FATAL|CRITICAL|PANIC|Killed|Aborted){_AFTER}"
    rf"|{_BEFORE}(?i:error|fatal|panic|failure|failed)(?: ?\[?[A-Z]+\d+\]?|\])?[:!](?: |$)"
    r"|(?:Error|Exception)(?: \[\w+\])?: +[^#\s]|^\s*[\w.]+(?:Error|Exception)$"
    r"""|(?i:level"?[=:] ?"?(?:error|fatal|crit)|\[(?:error|fatal|crit)\]|segmentation fault)"""
    r"|^\s*(?:not ok\b|[✗✘✕✖×●❌] |Traceback \()|^E(?:  |:)|^\w+ error |: \*\*\* "
    r"|\b[1-9]\d* (?:failed|failing|errors?)\b|panicked at|undefined reference"
)
# Words that tell of a failure in a log, and that are common in source code and prose too.
TROUBLE = re.compile(
    rf"{_BEFORE}(?:errors?|fail(?:s|ed|ure|ing)?|fatal|exception|warn(?:ing)?|cannot|can't|unable"
    r"|could not|couldn't|denied|refused|timed out|not found|no such|out of memory|expected"
    rf"|unexpected|invalid|missing|abort(?:ed|ing)){_AFTER}",
    re.IGNORECASE,
)
# Every line that `FAILURE` matches has one of these, once it is in lower case.
FAILURE_CLUES = (
    *("error", "err!", "fail", "fatal", "crit", "panic", "killed", "aborted", "exception"),
    *("n fault", "not ok", "traceback", "\ne ", "\ne:", "*** ", "undefined ref"),
    *"✗✘✕✖×●❌",
)
# The same for `TROUBLE`. Looking for these first saves most of what a line costs.
TROUBLE_CLUES = (
    *("error", "fail", "fatal", "exception", "warn", "can", "unable", "could", "denied"),
    *("refused", "timed", "not found", "no such", "of memory", "expected", "invalid"),
    *("missing", "abort"),
)

PASS = re.compile(
    r"^\W{0,24}(?:[✓✔√✅] |ok \d|ok\s\s|(?:PASS(?:ED)?|SKIP|RUN|OK|CONT|PAUSE)\b[^,])"
    r"|\s(?:PASSED|XFAIL|SKIPPED)\b(?: \(.*)?(?:\s+\[ *\d+%\])?$|\sPassed +[\d.]+ ?s"
    r"|\.\.\. ?(?:ok|OK|done|yes|no|skipped.*)$|^-- .* - (?:Failed|Success|(?:not )?found)$"
)
PROGRESS = re.compile(r"\[ *\d+(?:%|/\d+)\]|[━█▏▎▍▌▋▊▉]{4}|\d%\||\[[=#]+>? *\]|^[.sx]{20,}$")
# `Compiling serde`, `-- Looking for dlopen`
ACTIVITY = re.compile(r"\W{0,12}([A-Za-z][a-z]{1,12}ing) \S+(?: \S+)*(?<![;{,])$")
# `cc -O2 -Wall -c lapi.c`
ECHOED_COMMAND = re.compile(r"\s*([\w/][\w./+-]*)(?: +[^\s-]\S*){0,3}(?: +--?[a-zA-Z]\S*){3}")
# `npm http fetch GET …`, `Requirement already satisfied: …`
OPENING_WORDS = re.compile(r"\s*((?:[A-Za-z]+:? ){3})\S")

# The mark before each line of a long message
MARGIN = re.compile(r"E(?:  |$)")
PLACE = re.compile(r"""\w\.[A-Za-z]\w{0,5}(?::\d+|\(\d+,\d+\)|", line \d+| line \d+)""")
LIBRARY_FRAME = re.compile(
    r"^\s*(?:at|File|❯) .*(?:node_modules|node:|-packages/|/lib/python|<anonymous>\)|/rustc/"
    r"|java\.base/|<frozen )"
)
# `  45 |   total += 1`: source that is quoted around a failure. Its own line has a `>` first.
EXCERPT = re.compile(r"[ >]+\d+ ?\|(?: |$)| +\| *[\^~]+$")
# `self = <tests.Cart object at 0x7f95>`
OPAQUE_VALUE = re.compile(r"\w+ += <[^<>]* at 0x[0-9a-f]+>$")
# `cart.ts(17,4): error: no such name`
PLACED_MESSAGE = re.compile(r"(\S+\.\w+(?:(?::\d+){1,2}|\(\d+,\d+\))):? (.{20,})")
# `    cart_test.go:17: got 41`: what a test says while it runs, before its verdict is known
TEST_REMARK = re.compile(r"\s+[\w.-]+\.\w+:\d+: ")
# `____ test_sum ____`, `2) Parser`
TITLE = re.compile(r"^[_=⎯─-]{3,} ?\w.* ?[_=⎯─-]{3,}$|^_ \S+ _$|^\s*\d+\) \S")
TIMESTAMP = re.compile(r"^\W?(?:[\d/-]{8,10}[T ]|\w{3} +\d+ )?\d\d:\d\d:\d\d|^\[ *\d+\.\d+\]")
DIFF = re.compile(r"diff |--- .*\n\+\+\+ |commit [0-9a-f]{7}")
