---
- name: Run kerbside-loadbalancer.yml
  ansible.builtin.import_playbook: ../../../ansible/kerbside-loadbalancer.yml
