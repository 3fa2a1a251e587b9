"""What MLoop does besides running a job: check, doctor, cluster and build."""
