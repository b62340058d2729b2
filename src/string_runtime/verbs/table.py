"""The one table of verbs, in the order of `/help` and of the reference page."""

from string_runtime.calls.verb import VerbTable
from string_runtime.verbs import (
    act,
    agents,
    edit,
    events,
    find,
    follow_up,
    grep,
    help,
    inspect,
    install,
    open,
    script,
    shell,
    system,
    variables,
)

_FAMILIES = (
    find,
    open,
    act,
    script,
    grep,
    inspect,
    edit,
    shell,
    follow_up,
    variables,
    install,
    events,
    agents,
    system,
    help,
)

VERBS = VerbTable(
    [verb for family in _FAMILIES for verb in family.VERBS],
    help="help",
    front="open",
    fallback="act",
)
