"""From committed files to reports, ranks and standings."""
