"""The Hadoop engine: jobs as stock Pipes programs on YARN and HDFS."""
