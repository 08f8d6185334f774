"""Which tests of VTS, CTS and nnsl's suite go wrong on purpose.

Most tests run a model, and a refusal or an error in the trace then means that the work went
elsewhere. The tests named here ask for refusals and errors, or never get as far as an execution.
"""

import re

# These check NNAPI's rules. They hand in what must be refused, and need not execute anything.
_RULE_SUITES = r"""
    \w*ValidationTest\w*  ValidateModelTest  TensorRank\w+  Free  UpdatabilityTest
    WrapperTestModelFinish  Neural[Nn]etworks(Aidl|Hidl)Test  CompilationCaching(Security)?Test
    MemoryDomain(Allocate|Copy|Execution)Test  OperandExtraParamsTest  UnspecifiedDimensionsTest
"""
_CHECKS_RULES = re.compile(
    rf"(^|/)({'|'.join(_RULE_SUITES.split())})\.|^ControlFlowTest\.GetLoopTimeouts$"
    # CTS has disabled these two random graphs, which still pass.
    r"|/SingleOperationTest\.(CONV_2D_V1_2/40|DEPTHWISE_CONV_2D_V1_0/32)$"
    # VTS expects a fenced execution with an empty output to be refused before it starts.
    r"|/FencedComputeTest\..*_IDevice_.*(_zero_sized|_concat_quant8_signed_quant8_signed_[34]$)"
)
_MISSES_DEADLINES = re.compile(
    r"/(DeadlineTest|InfiniteLoopTimeoutTest)\.|^ControlFlowTest\.InfiniteLoop$"
)
_GIVES_WRONG_SHAPES = re.compile(r"/UnknownDimensionsTest\.")


def checks_rules(test: str) -> bool:
    """Return whether a test checks what must be refused, and so need not execute anything."""
    return _CHECKS_RULES.search(test) is not None


def provokes(test: str, result_code: str) -> bool:
    """Return whether a test means to get this error from a compilation or an execution."""
    if _MISSES_DEADLINES.search(test):
        return result_code.startswith("MISSED_DEADLINE")
    if _GIVES_WRONG_SHAPES.search(test):
        return result_code in ("BAD_DATA", "OP_FAILED")
    return checks_rules(test)
