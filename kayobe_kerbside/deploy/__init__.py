"""What a deploy puts on the hosts, in which order, and what it says when it stops."""
