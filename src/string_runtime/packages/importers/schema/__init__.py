"""JSON Schemas as the parameters of actions, for every importer that meets them."""
