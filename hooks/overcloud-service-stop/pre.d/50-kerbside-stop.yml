---
- name: Run kerbside-stop.yml
  ansible.builtin.import_playbook: ../../../ansible/kerbside-stop.yml
