"""Native routines for text: strings, numbers, regular expressions, JSON and CSV.

A text is an address and a size in bytes, and is valid UTF-8 if it is a `str`. Where the two types differ, a
last argument `text` tells a `str` from `bytes`. A result lies in the arena or inside an argument. Each
routine gives exactly what CPython gives, or falls back. An `ok` of False means that CPython raises
ValueError.
"""
