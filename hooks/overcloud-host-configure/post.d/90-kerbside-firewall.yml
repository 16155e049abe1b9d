---
- name: Run kerbside-firewall.yml
  ansible.builtin.import_playbook: ../../../ansible/kerbside-firewall.yml
  tags: firewall
  vars:
    __kerbside_is_part: true
