"""The one table of verbs, in the order of `/help` and of the reference page."""

from string_runtime.commands.acting import act, variables
from string_runtime.commands.editing import verbs as editing
from string_runtime.commands.hubs import agents, events, help, system, topics
from string_runtime.commands.installing import catalogue, check
from string_runtime.commands.installing import verbs as install
from string_runtime.commands.pages import listing
from string_runtime.commands.reading import inspecting, navigation
from string_runtime.commands.replies import audit, jobs, more, recording
from string_runtime.commands.searching import find, grep
from string_runtime.commands.shells import verbs as shells

COMMANDS = (
    *find.COMMANDS,
    *navigation.COMMANDS,
    *act.COMMANDS,
    *more.COMMANDS,
    *grep.COMMANDS,
    *listing.COMMANDS,
    *inspecting.COMMANDS,
    *check.COMMANDS,
    *editing.COMMANDS,
    *shells.COMMANDS,
    *jobs.COMMANDS,
    *variables.COMMANDS,
    *install.COMMANDS,
    *catalogue.COMMANDS,
    *topics.COMMANDS,
    *events.COMMANDS,
    *agents.COMMANDS,
    *system.COMMANDS,
    *audit.COMMANDS,
    *recording.COMMANDS,
    *help.COMMANDS,
)
