"""The HTTP server. Participants write what they have signed, and everyone reads what is public."""
