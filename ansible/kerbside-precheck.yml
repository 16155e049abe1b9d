---
# Lists everything that stands in the way, and changes nothing.
- name: Check that Kerbside can be deployed
  hosts: overcloud
  gather_facts: false
  any_errors_fatal: true
  tags: kerbside
  vars:
    __kerbside_despite_errors: true
    __kerbside_purpose: precheck
  roles:
    - kerbside_plan
    - kerbside_survey
  tasks:
    - name: List every problem
      kerbside_precheck:
      run_once: true
