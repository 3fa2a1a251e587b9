"""A Hadoop Streaming command line and its properties, as a job."""
