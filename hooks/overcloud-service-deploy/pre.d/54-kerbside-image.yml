---
# With a registry, a deploy only pulls.
- name: Run kerbside-image.yml
  ansible.builtin.import_playbook: ../../../ansible/kerbside-image.yml
  vars:
    __kerbside_publish: false
