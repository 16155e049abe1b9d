"""The API's container: Kerbside's own API behind ``middleware``, and the API of sessions.

``routes`` speaks HTTP, ``requests`` says what each call takes, ``access_rules`` holds an
application credential to its rules, and ``service`` decides what each caller may see and end.
"""
