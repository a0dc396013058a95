"""The parts of the classification and regression scorers. docs/metrics.md defines what they compute."""
