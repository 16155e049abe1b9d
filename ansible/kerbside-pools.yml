---
- name: Reserve hypervisors for projects, as kerbside_pools declares
  hosts: overcloud
  gather_facts: false
  any_errors_fatal: true
  tags: kerbside
  roles:
    - kerbside_plan
    - kerbside_survey
  tasks:
    - name: Show what follows, then make and remove the pools
      kerbside_pools:
      run_once: true
