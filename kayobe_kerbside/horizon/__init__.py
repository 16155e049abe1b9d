"""Our actions and pages. They run in Horizon's container, as text in a file of settings."""
