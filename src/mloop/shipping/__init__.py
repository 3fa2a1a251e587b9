"""What travels to a task: the pickled job, its modules, packages and side files."""
