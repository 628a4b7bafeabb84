"""The nouns: problems, controllers, criteria and memory classes. No compiled code."""
