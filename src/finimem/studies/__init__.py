"""Questions that take several searches or evaluations to answer."""
