"""Engines start task attempts and move opaque blocks. They know nothing of records or languages."""
