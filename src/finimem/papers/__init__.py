"""The two papers, as closed forms that check the general engine and are checked by it."""
