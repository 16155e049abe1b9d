"""Lists everything that stands in the way, before anything changes."""
