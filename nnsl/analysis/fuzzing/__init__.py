"""Finding a device's faults with random graphs, which are judged against nnsl-ref.

`generator` makes a graph from a seed, with `rules` for single operations, `idioms` for functions
made of several, and `networks` for the blocks of real models. `windows` cuts one out of a user's
model instead. `examiner` runs a graph and asks `oracle` whether rounding explains its error.
`findings` shrinks and merges the failures.
"""

from nnsl.analysis.fuzzing.campaign import Report, fuzz
from nnsl.analysis.fuzzing.examiner import Outcome
from nnsl.analysis.fuzzing.findings import Finding
from nnsl.analysis.fuzzing.generator import Generator
from nnsl.analysis.fuzzing.graph import Graph
from nnsl.analysis.fuzzing.windows import Windows

__all__ = ["Finding", "Generator", "Graph", "Outcome", "Report", "Windows", "fuzz"]
