---
# For the other playbooks. With no limit, and hosts in the overcloud, it runs nowhere.
- name: Stop a run that would reach no host
  hosts: "{{ 'all,localhost,!overcloud' if ansible_limit is defined or not groups.get('overcloud') else '!all' }}"
  gather_facts: false
  any_errors_fatal: true
  tags: kerbside
  tasks:
    - name: Look for a host of the overcloud
      kerbside:
        job: run.scope.require_a_host
      run_once: true
