"""The `armops` command."""

import io
import os
import signal
import sys
from collections.abc import Sequence

from armops.cli.arguments import parse
from armops.cli.terminal import plain


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and give its exit status. A mistake is one line on standard error."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # labels may not suit the terminal
    options = parse(sys.argv[1:] if argv is None else argv)
    try:
        options.command(options)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # exit flushes it again
        return 128 + signal.SIGPIPE
    except (MemoryError, OSError, TypeError, ValueError) as error:
        print(f"armops: {plain(_explanation(error))}", file=sys.stderr)
        return 1
    return 0


def _explanation(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, MemoryError):
        return f"not enough memory. {error}".strip()
    return str(error)
