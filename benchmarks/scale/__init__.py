"""Training, refreshing and serving at two sizes of log."""
