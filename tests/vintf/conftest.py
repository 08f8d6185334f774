import re

import pytest

_VARIANTS = [
    lambda text: text,
    lambda text: b"\xef\xbb\xbf" + text,
    lambda text: re.sub(rb"\r?\n", b"\r\n", text),
    lambda text: re.sub(rb"\r?\n", b"\r", text),
    lambda text: text.rstrip(),
    lambda text: text.replace(b"\n", b" \t\n\n"),
    lambda text: text.replace(b"    ", b"\t"),
]


@pytest.fixture
def real_files(test_data):
    """Yield the name and content of each file in a folder, as it is and as editors save it."""

    def read(folder):
        paths = sorted((test_data / "android" / folder).iterdir())
        assert len(paths) >= 8
        return [(path.name, vary(path.read_bytes())) for path in paths for vary in _VARIANTS]

    return read
