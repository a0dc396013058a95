"""The records that only format 1 has. They never change."""
