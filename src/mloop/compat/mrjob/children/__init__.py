"""A folder for the PYTHONPATH of the processes that a program starts. It must hold only `mrjob`."""
