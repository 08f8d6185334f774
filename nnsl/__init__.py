"""Run models through an NNAPI support library, and bring one up on a board."""
