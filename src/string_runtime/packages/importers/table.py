"""The importers, in the order in which they are asked whether they recognise a source."""

from string_runtime.packages.importers.importer import Importer

IMPORTERS: tuple[Importer, ...] = ()
