"""The Spark engine: each attempt is a Spark task, which relays it to a worker that outlives the job."""
