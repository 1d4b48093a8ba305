"""How BentoML runs each of the services."""

from typing import Any

_ENVIRONMENT = {
    "BENTOML_DO_NOT_TRACK": "True",
    "OMP_NUM_THREADS": "1",  # One request is too small to share out, and spinning threads starve other workers.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",  # The next poll is the retry.
}

SERVICE_OPTIONS: dict[str, Any] = {
    "envs": [{"name": name, "value": value} for name, value in _ENVIRONMENT.items()],
    "metrics": {"enabled": False},  # Its series are labelled by path, so any stranger could add to them.
    "logging": {"access": {"enabled": False}},
    "tracing": {"excluded_urls": ".*"},
    "runner_probe": {"enabled": False},  # With a stage down, the service still answers.
}
