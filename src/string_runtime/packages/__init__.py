"""Installing, the catalogue and importers."""
