"""Run gtest binaries, and collect and report their results."""
