"""Ansible's way in: one adapter, which runs a job and decides nothing."""
