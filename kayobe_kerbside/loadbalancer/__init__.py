"""HAProxy's and ProxySQL's files, the planned move of a VIP, and their checks."""
