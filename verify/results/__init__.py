"""Score reports, ranks and standings, computed from committed files."""
