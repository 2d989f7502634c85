"""Where scoring runs: in this process, or on a Dask cluster."""
