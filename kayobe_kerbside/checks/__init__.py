"""The checks. They judge what was seen on the running cloud, and pass only on that."""
