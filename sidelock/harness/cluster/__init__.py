"""Jobs on a Dask cluster. Dask only places them: each runs in a warm process of our own."""
