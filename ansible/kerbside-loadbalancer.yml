---
# Kolla has no override for these files. Its next run with the tag loadbalancer makes them live.
- name: Look at each host
  ansible.builtin.import_playbook: kerbside-survey.yml

- name: Prepare the load balancers for Kerbside
  hosts: overcloud
  gather_facts: false
  any_errors_fatal: true
  tags: kerbside
  roles:
    - kerbside_plan
  tasks:
    - name: Leave out the other hosts, and those that the precheck found in line
      ansible.builtin.meta: end_host
      when: >-
        inventory_hostname not in __kerbside.plan.groups.balancers
        or __kerbside_facts.survey is undefined
        or not (__kerbside_facts.proxysql_due | default(true) or __kerbside.plan.door.single_frontend)

    - name: Write ProxySQL's files, and Kerbside's name on a single external front end
      kerbside:
        job: loadbalancer.config.write
      become: true

- name: End with a verdict
  ansible.builtin.import_playbook: kerbside-verdict.yml
  vars:
    __kerbside_done: files on the load balancers
