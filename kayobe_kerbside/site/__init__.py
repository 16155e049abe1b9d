"""All reading of the site: its config, what Kolla will make of it, and what is stored there."""
