"""One map task and one reduce task over Arrow batches. The core knows nothing of engines or languages."""
