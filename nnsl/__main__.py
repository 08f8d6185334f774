from nnsl.cli import main

main()
