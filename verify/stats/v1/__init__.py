"""What only scorer version 1 uses. Its results are on record, so nothing here may change them."""
