"""Hand a folder, bundle, receipt or URL to the audit."""
