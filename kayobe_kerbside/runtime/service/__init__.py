"""The API behind ``openstack console session``.

``routes`` speaks HTTP, ``callers`` asks Keystone who is calling, and ``desk`` decides what each
caller may see and end.
"""
