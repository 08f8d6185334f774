"""What the build of nnsl compiles: the extension module, the libraries and the programs."""
