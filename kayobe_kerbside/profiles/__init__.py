"""Which project has which profile, and whether each holds. The nodes enforce them."""
