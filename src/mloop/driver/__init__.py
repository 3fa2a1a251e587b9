"""Checking a job, planning its splits, handing it to an engine and publishing its output."""
