"""Results go to stdout and progress to stderr."""

import logging
import os
import signal

from rich.console import Console

INTERRUPTED = 128 + signal.SIGINT
"""The exit status after Ctrl-C."""

# Ids and titles are the user's text, and never markup.
stdout = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
stderr = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)

_LIBRARY_SETTINGS = {
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "3",  # The default is minutes of silence at a wrong address.
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
}


class _ProgressHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        minutes, seconds = divmod(int(record.relativeCreated / 1000), 60)
        stderr.print(f"{minutes}:{seconds:02}", style="dim", end="  ")
        stderr.print(record.getMessage(), style="yellow" if record.levelno >= logging.WARNING else None)


def show_only_our_progress() -> None:
    for name, value in _LIBRARY_SETTINGS.items():
        os.environ.setdefault(name, value)
    logger = logging.getLogger("recfunnel")
    logger.addHandler(_ProgressHandler())
    logger.setLevel(logging.INFO)
    logger.propagate = False
