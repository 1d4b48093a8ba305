"""A server that goes away in the middle of a command is no fault of the program's, and needs no traceback."""

from recfunnel.components.errors import Outage

_CLIENTS = ("boto3", "botocore", "requests", "urllib3")


def is_outage(error: BaseException) -> bool:
    """By the libraries' names, as they may be neither installed nor imported. MLflow wraps the others' errors."""
    library, cause = type(error).__module__.partition(".")[0], error.__cause__ or error.__context__
    if library == "mlflow":
        return getattr(error, "error_code", None) == "TEMPORARILY_UNAVAILABLE" or bool(cause and is_outage(cause))
    return isinstance(error, Outage) or library in _CLIENTS
