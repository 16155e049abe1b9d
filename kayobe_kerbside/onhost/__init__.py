"""Code that is sent to the cloud's hosts and runs there.

Ansible ships it as the collection's ``module_utils.onhost``, so it keeps to Python 3.9, the
standard library and relative imports of itself and ``wire``.
"""
