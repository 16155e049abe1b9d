---
# Removes what the mixin made. The database, the secrets and the issued certificates go only with
# -e kerbside_destroy_data=true. With --limit it removes Kerbside from those hosts, and no more.
- name: Remove Kerbside
  hosts: overcloud
  gather_facts: false
  any_errors_fatal: true
  tags: kerbside
  roles:
    - kerbside_plan
    - kerbside_destroy

- name: End with a verdict
  ansible.builtin.import_playbook: kerbside-verdict.yml
  vars:
    __kerbside_done: removal
