"""Puts the firewall's table in force on each host, and proves what gets through."""
