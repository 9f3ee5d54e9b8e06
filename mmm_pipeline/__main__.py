"""`python -m mmm_pipeline` is the `mmm` command."""

from .cli.main import main

main()
