"""What every model is built from and trained with."""
