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
  tasks:
    - name: Look at each host
      kerbside:
        job: precheck.jobs.survey
      become: true
      register: __kerbside_facts

    - name: List every problem
      kerbside:
        job: precheck.jobs.list_problems
      run_once: true
