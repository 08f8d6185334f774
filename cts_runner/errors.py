"""Each message names the cause."""


class NoTestsError(Exception):
    """A selection is empty, which gtest itself would call success."""


class ResultsError(Exception):
    """Stored results or a baseline cannot be read, or belong to another run."""
