"""Logs in to OpenStack's APIs, and explains their errors."""
