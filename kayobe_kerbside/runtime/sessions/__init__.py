"""The record of sessions, and who may have one.

``admission`` decides who gets a desktop. ``issuing`` asks it before a file is handed out, the guard
asks again at the login, and ``recheck`` follows Keystone from then on. ``lifecycle`` makes every
change to a session's row, and ``history`` reads the rows.
"""
