"""Run the command line as `python -m streamkern`."""

from streamkern.cli import main

main()
