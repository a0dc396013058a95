"""Reading what users hand in, once, while they can still mend it."""
