"""The database: making and migrating it, and reading and changing its rows."""
