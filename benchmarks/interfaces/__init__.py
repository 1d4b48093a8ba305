"""Every command, route and Python call, timed beside a floor."""
