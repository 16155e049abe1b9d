---
- name: Reserve hypervisors for projects, as kerbside_pools declares
  hosts: overcloud
  gather_facts: false
  any_errors_fatal: true
  tags: kerbside
  roles:
    - kerbside_plan
  tasks:
    - name: Look at each host
      kerbside:
        job: run.survey.look
      become: true
      register: __kerbside_facts

    - name: Show what follows, then make and remove the pools
      kerbside_openstack:
        job: pools.jobs.reconcile
      run_once: true

- name: End with a verdict
  ansible.builtin.import_playbook: kerbside-verdict.yml
  vars:
    __kerbside_done: pools
