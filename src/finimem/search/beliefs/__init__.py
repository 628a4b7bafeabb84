"""Point-based methods under a discount: policy graphs, and bounds for any memory."""
