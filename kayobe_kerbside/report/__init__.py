"""The report of checks: its format, each check's ID, and what a fault at the door means."""
