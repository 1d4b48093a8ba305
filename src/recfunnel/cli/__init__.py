"""The command line."""

import gc
import signal
import sys

from recfunnel.cli import console
from recfunnel.cli.commands import app
from recfunnel.components.errors import UserError


def main() -> None:
    console.show_only_our_progress()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Clean up as for Ctrl-C.
    gc.set_threshold(50_000)  # At the default of 700, collections take much of the libraries' import time.
    try:
        app(prog_name="recfunnel")
    except (UserError, OSError) as error:
        console.stderr.print("Error:", style="bold red", end=" ")
        console.stderr.print(str(error))
        sys.exit(1)
    finally:
        gc.freeze()  # Spares the exit its collections.
