"""recfunnel turns a click log into a served three-stage recommender."""

from recfunnel import telemetry

telemetry.switch_off()
