"""Running programs that were written for Hadoop Streaming or mrjob."""
