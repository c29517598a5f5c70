"""The `dumpscope` command."""

import signal
import sys

from . import _native


def run_command_line() -> int:
    """Runs the same code as the binary, and returns its exit code."""
    # Python's handler only sets a flag, which the command would never read.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.run_command_line(["dumpscope", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(run_command_line())
