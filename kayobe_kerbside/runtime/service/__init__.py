"""The API behind ``openstack console session``.

``routes`` speaks HTTP, ``requests`` says what each call takes, ``access_rules`` holds an
application credential to its rules, and ``desk`` decides what each caller may see and end.
"""
