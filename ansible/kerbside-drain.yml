---
# Empties the nodes in --limit, and keeps them out of service until kerbside-undrain.yml.
- name: Stop a run that would reach no host
  ansible.builtin.import_playbook: kerbside-any-host.yml

- name: Take Kerbside's nodes out of service
  hosts: overcloud
  gather_facts: false
  any_errors_fatal: true
  tags: kerbside
  roles:
    - kerbside_plan
  tasks:
    - name: Hand each node's sessions over, and mark it as drained
      kerbside_drain:
      become: true
