"""One option's value at each layer, from its default to the running container."""
