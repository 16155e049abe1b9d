"""The bodies of the mixin's Ansible plugins: they fetch and carry, and decide nothing."""
