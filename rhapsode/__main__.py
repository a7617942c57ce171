import sys
from pathlib import Path

if __name__ == "__main__":
    # `python -m` puts the working directory first, and it may have a `models` or `tasks` too.
    if not sys.flags.safe_path and Path(sys.path[0]) != Path(__file__).parent.parent:
        del sys.path[0]

    from rhapsode.cli import main

    main(prog_name="rhapsode")
