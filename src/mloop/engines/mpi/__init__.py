"""The engine for the ranks that `mpiexec` or `srun` started."""
