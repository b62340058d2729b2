"""The verbs, one file for each family. Each takes a `Call` and gives a `Result`."""
