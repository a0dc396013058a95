"""The statistics of scorer version 1. Its results are on record, so nothing here may change them."""
