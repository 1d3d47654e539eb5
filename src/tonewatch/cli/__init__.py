"""The command line. Commands import what they need when they run, so that `--help` is instant."""

import time

# A budget is the whole command's wall time, imports included.
STARTED = time.monotonic()


def main() -> None:
    from tonewatch.cli.commands import app
    from tonewatch.cli.terminal import messages_not_tracebacks

    with messages_not_tracebacks():
        app(prog_name="tonewatch")
