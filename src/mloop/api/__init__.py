"""What users write: jobs, their inputs and their results."""
