"""`python -m armops` is the `armops` command."""

from armops.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
