---
# Lists everything that stands in the way, and changes nothing.
- name: Check that Kerbside can be deployed
  hosts: overcloud
  gather_facts: false
  any_errors_fatal: true
  tags: kerbside
  vars:
    __kerbside_look: precheck
  roles:
    - kerbside_plan
  tasks:
    - name: List every problem
      kerbside_precheck:
      run_once: true
