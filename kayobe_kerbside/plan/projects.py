"""The Keystone projects on which Kerbside's account and its web users have a role."""

# Some services give any role in a project power over all that it holds. Ours holds nothing.
OWN = "kayobe-kerbside"
# Where earlier releases, and the patched Kolla role, have the account.
SERVICE = "service"
# Kerbside's web login has this name written in. Only our runtime can send it elsewhere.
ADMIN = "admin"
