"""Finding the best rule of a memory class."""
