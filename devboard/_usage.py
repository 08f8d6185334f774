"""The lines with which programs on a board use what has been deployed there."""

import shlex
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath

from devboard.layout import Deployment


def usage_lines(
    deployment: Deployment, delegate: PurePosixPath | None, runtime: PurePosixPath | None
) -> Iterator[str]:
    """Yield a heading and a command for TFLite's delegate, and for our libneuralnetworks.so."""
    library = PurePosixPath(deployment.library)
    if delegate:
        options = f"device:{next(iter(deployment.versions))}"
        if library != delegate.with_name("libnnsl.so"):
            options += f";library:{library}"
        flags = [f"--external_delegate_path={delegate}", f"--external_delegate_options={options}"]
        yield "On the board, TFLite takes the delegate like this:"
        yield _line(deployment.environment, "benchmark_model", "--graph=MODEL.tflite", *flags)
    if runtime:
        variables = dict(deployment.environment)
        folders = [str(runtime.parent), *filter(None, [variables.get("LD_LIBRARY_PATH")])]
        variables["LD_LIBRARY_PATH"] = ":".join(dict.fromkeys(folders))
        # It has nnsl's devices built in, and looks for their vendors' files in its own folder.
        if not deployment.traces or library.parent != runtime.parent:
            variables["NNSL_LIBRARY"] = deployment.library
        yield f"A program that calls NNAPI takes {runtime.name} like this:"
        yield _line(variables, "PROGRAM")


def _line(variables: Mapping[str, str], *command: str) -> str:
    settings = (f"{name}={shlex.quote(value)}" for name, value in variables.items())
    return " ".join([" ", *settings, shlex.join(command)])
