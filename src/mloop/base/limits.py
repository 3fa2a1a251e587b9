"""Sizes far above real use, past which MLoop refuses rather than exhaust the machine."""

RECORD_BYTES = 1 << 30
KEY_DEPTH = 32
COUNTERS = 10_000
COLUMNS = 10_000
REDUCERS = 20_000
SPLITS = 1_000_000
LEAST_MEMORY = 64 << 10
DECIMAL_PLACES = 18
"""A table's column of decimals has so many, unless its type is declared."""
