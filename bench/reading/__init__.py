"""Reading Parquet and bzip2, beside pyarrow and an earlier release. Run `python -m bench.reading --help`."""
