"""The importers, in the order in which they are asked whether they recognise a source."""

from string_runtime.packages.importers.importer import Importer
from string_runtime.packages.importers.mcp.source import MCP
from string_runtime.packages.importers.openapi.source import OPENAPI
from string_runtime.packages.importers.skills.source import SKILLS

IMPORTERS: tuple[Importer, ...] = (SKILLS, OPENAPI, MCP)
FLAGS = {flag: word for importer in IMPORTERS for flag, word in importer.flags.items()}
