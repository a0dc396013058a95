"""The life cycle rules of a benchmark. The writer applies them before it appends, and the audit on replay."""
