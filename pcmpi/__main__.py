from pcmpi.cli import main

main()
