"""Kerbside's account, groups, project and endpoints in Keystone."""
