"""Prefect flows over plain functions, and MLflow tracking."""
