"""The command line."""

import gc
import signal
import sys

from recfunnel.cli import console
from recfunnel.cli.commands import app
from recfunnel.components.errors import UserError, without_passwords
from recfunnel.flows.outages import is_outage


def main() -> None:
    console.show_only_our_progress()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Clean up as for Ctrl-C.
    gc.set_threshold(50_000)  # At the default, collections take much of the libraries' import time.
    try:
        app(prog_name="recfunnel")
    except Exception as error:
        if isinstance(error, UserError | OSError) or is_outage(error):
            console.stderr.print("Error:", style="bold red", end=" ")
            console.stderr.print(without_passwords(str(error)))
            sys.exit(1)
        if _follows_an_interrupt(error):
            sys.exit(console.INTERRUPTED)
        raise
    finally:
        gc.freeze()  # Spares the exit its collections.


def _follows_an_interrupt(error: BaseException) -> bool:
    """Ctrl-C at the wrong moment makes a library's own clean-up fail, and that is not worth a traceback."""
    earlier = error.__context__
    return earlier is not None and (not isinstance(earlier, Exception) or _follows_an_interrupt(earlier))
