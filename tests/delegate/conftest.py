"""Fixtures for the tests of the external delegate and of split models."""

import pytest


@pytest.fixture
def write(tmp_path):
    """Write subgraphs as a .tflite file, and return its path."""
    from tests.support.tflite_file import file_of

    def write(*graphs, **more):
        (tmp_path / "m.tflite").write_bytes(file_of(*graphs, **more))
        return tmp_path / "m.tflite"

    return write
