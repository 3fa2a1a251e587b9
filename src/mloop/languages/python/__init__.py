"""Python functions and classes as stages."""
