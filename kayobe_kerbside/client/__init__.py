"""``openstack console open``. It runs on a user's machine, which has no Kayobe and no Ansible."""
