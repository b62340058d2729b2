"""Origins, secrets, masking and the one check that every effect passes."""
