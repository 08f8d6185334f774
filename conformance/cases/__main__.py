from pathlib import Path

from conformance.cases import all_cases
from nnsl.vectors import encode_cases

Path(__file__).parents[1].joinpath("builtin.cases").write_bytes(encode_cases(all_cases()))
