"""Boots an instance of our own, opens its console as a member, and removes it again."""
