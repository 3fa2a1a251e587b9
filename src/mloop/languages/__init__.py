"""Languages fit user code to the core. They know nothing of engines or sorting."""
