"""What every job of one run of Kayobe shares: its task, its scope, and what was seen on hosts."""
