"""`mloop check`: running a sample in several ways that must all give one result."""
