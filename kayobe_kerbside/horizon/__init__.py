"""The action "Open desktop". It runs in Horizon's container, as text in a file of settings."""
