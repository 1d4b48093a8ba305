"""Keeps the libraries underneath from phoning home."""

import os

_OPT_OUTS = {
    "DO_NOT_TRACK": "1",
    "BENTOML_DO_NOT_TRACK": "True",
    "GX_ANALYTICS_ENABLED": "false",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_DISABLE_AGENT_HINT": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
}


def switch_off() -> None:
    """Opt out for this process and its children, unless the user has chosen. Call before any import."""
    for name, value in _OPT_OUTS.items():
        os.environ.setdefault(name, value)
