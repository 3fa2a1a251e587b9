"""Apache Hadoop's own daemons on this machine, for trying and testing."""
