"""Training steps under torchrun: the flow leads, other machines join, and each process is a rank."""
