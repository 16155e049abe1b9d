"""The calls that run on the cloud's hosts, and the types of their results.

Ansible ships it as the collection's ``module_utils.agent``, so it keeps to Python 3.9, the standard
library and relative imports of itself and ``common``.
"""
