"""Back up a ledger to one checked file, and restore it."""
