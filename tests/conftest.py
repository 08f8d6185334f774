import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def test_data():
    folder = os.environ.get("NNSL_TEST_DATA")
    if not folder:
        pytest.skip("NNSL_TEST_DATA does not name the folder of shared models and vectors")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def run_nnsl():
    """Run the command line in a process of its own, with extra environment variables."""

    def run(*arguments, cwd=None, timeout=600, **environment):
        return subprocess.run(
            [sys.executable, "-m", "nnsl", *map(str, arguments)],
            env=os.environ | {name: str(value) for name, value in environment.items()},
            cwd=cwd,
            capture_output=True,
            text=True,
            timeout=timeout,
        )

    return run
