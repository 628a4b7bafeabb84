"""Local search over the choice rows of any memory class."""
