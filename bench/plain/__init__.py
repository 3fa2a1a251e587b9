"""Everyday jobs in plain Python, beside the same work in SQL and mrjob: `python -m bench.plain --help`."""
