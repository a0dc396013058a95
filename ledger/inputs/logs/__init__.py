"""Readers for the logs of lm-evaluation-harness and Inspect. A log is data: nothing in it is run."""
