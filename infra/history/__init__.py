"""The Parquet table. Only the history function's artifact holds this and its libraries."""
