---
# Private to the hooks: the precheck, wherever Kolla may ship the mixin's config. No tag leaves it
# out. The plan's step decides from the command whether it is due.
- name: Check a limit that may leave the precheck no host to run on
  hosts: "{{ 'all,!overcloud' if ansible_limit is defined else '!all' }}"
  gather_facts: false
  any_errors_fatal: true
  tags: always
  vars:
    __kerbside_despite_errors: true
    __kerbside_purpose: precheck
  roles:
    - kerbside_plan

- name: Check that Kerbside can be deployed
  hosts: overcloud
  gather_facts: false
  any_errors_fatal: true
  tags: always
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
