"""The one table of verbs, in the order of `/help` and of the reference page."""

from string_runtime.commands import (
    act,
    catalogue,
    editing,
    find,
    grep,
    help,
    inspecting,
    install,
    jobs,
    listing,
    more,
    navigation,
    shells,
    system,
    topics,
    variables,
)

COMMANDS = (
    *find.COMMANDS,
    *navigation.COMMANDS,
    *act.COMMANDS,
    *more.COMMANDS,
    *grep.COMMANDS,
    *listing.COMMANDS,
    *inspecting.COMMANDS,
    *editing.COMMANDS,
    *shells.COMMANDS,
    *jobs.COMMANDS,
    *variables.COMMANDS,
    *install.COMMANDS,
    *catalogue.COMMANDS,
    *topics.COMMANDS,
    *system.COMMANDS,
    *help.COMMANDS,
)
