"""MapReduce in Python or Standard ML, on your own cores, Hadoop or MPI."""
