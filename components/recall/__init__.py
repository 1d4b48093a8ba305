"""The first stage: a factorization machine, searched with FAISS."""
