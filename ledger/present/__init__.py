"""Results for people: in the terminal, as web pages, and as CSV or Markdown."""
