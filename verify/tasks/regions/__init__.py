"""The parts that the region tasks are made of."""
