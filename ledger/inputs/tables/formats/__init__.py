"""One module for each kind of source. Each makes a `Table`, and knows nothing of benchmarks."""
