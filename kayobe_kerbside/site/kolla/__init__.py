"""What Kolla will use for a variable on a host, and which file says so. Ask ``model.Kolla``.

``installed`` reads Kolla-Ansible's own defaults, ``kayobe_role`` what Kayobe passes on, and
``inventory`` the groups and their variables. ``layers`` stacks those in Ansible's order, and
``variables`` works a value out through the stack.
"""
