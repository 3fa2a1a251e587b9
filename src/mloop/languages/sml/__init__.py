"""Standard ML jobs: a binding compiled with the user's file, and the stages that talk to it."""
