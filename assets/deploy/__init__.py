"""Running Dagster and MLflow ourselves: their storage, their servers, and a cluster of workers."""
