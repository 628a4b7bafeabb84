"""The Markov chain that a problem and a rule make, and exact numerics on it."""
