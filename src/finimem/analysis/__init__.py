"""What a given rule achieves on a given problem."""
