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
    - name: Check that the VIP can be moved
      ansible.builtin.import_role:
        name: kerbside_vip
        tasks_from: check
      become: true
      when: __kerbside.plan.settings.drain_vip

    - name: Hand each node's sessions over, and mark it as drained
      kerbside:
        job: nodes.maintenance.drain
      become: true

    - name: Move the VIP
      ansible.builtin.import_role:
        name: kerbside_vip
        tasks_from: move
      become: true
      when: __kerbside_vip.standbys | default([]) is truthy and not ansible_check_mode
