---
- name: Run kerbside-loadbalancer.yml
  ansible.builtin.import_playbook: ../../../ansible/kerbside-loadbalancer.yml
  vars:
    __kerbside_is_part: true
