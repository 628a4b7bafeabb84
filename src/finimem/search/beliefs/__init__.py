"""Point-based methods for the discounted criterion: policy graphs, and bounds for any memory."""
