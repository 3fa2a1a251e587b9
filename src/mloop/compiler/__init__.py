"""Users' plain Python functions as native code."""
