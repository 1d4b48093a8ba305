"""Every command, route and Python call, timed beside a floor."""

import recfunnel  # noqa: F401  (switches telemetry off before any other import)
