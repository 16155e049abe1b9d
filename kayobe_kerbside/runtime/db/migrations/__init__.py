"""Alembic's migrations of the mixin's own tables, which have a version table of their own.

A deploy migrates before it replaces any node, so a migration only adds to what the last release
uses. MariaDB can't roll a change of schema back, so each can also be run again after being cut off.
"""

VERSION_TABLE = "mixin_version"
