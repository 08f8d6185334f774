"""The benchmark of single operations leaves none out, and each of its rows is a valid model."""

import nnsl
from benchmarks.operations.__main__ import rows
from nnsl.core.library import own_library


def test_every_operation_has_a_row():
    timed = {row.case.operation for row in rows()}
    assert timed >= set(nnsl.OperationType.__members__) - {"IF", "WHILE"}


def test_one_row_of_each_operation_type_and_layout_is_supported():
    for name, row in {row.name.partition(",")[0]: row for row in rows()}.items():
        model, _ = row.case.model(nchw=row.nchw)
        assert not any(own_library().refusals(model, "nnsl-cpu")), name
