"""Web pages: served, written out as a static site, or drawn from an audit's verdict."""
