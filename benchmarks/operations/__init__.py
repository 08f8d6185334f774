"""Times every operation on nnsl-cpu against LiteRT. Run `python -m benchmarks.operations`."""
