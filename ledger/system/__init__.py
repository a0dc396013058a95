"""Operating-system plumbing: durable writes, encrypted files and progress reports."""
