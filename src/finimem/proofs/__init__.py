"""Branch and bound over a memory class."""
