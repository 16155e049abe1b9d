---
# For the other playbooks. It is a play of its own because Ansible forks to skip a task, and not to
# end a play.
- name: Look at each host, unless an earlier playbook of this run has
  hosts: overcloud
  gather_facts: false
  any_errors_fatal: true
  tags: kerbside
  pre_tasks:
    - name: Keep the earlier look
      ansible.builtin.meta: end_play
      when: hostvars[__kerbside.hosts[0] | default(inventory_hostname)].__kerbside_facts is defined
  roles:
    - kerbside_plan
  tasks:
    - name: Look at each host
      kerbside:
        job: run.survey.look
      become: true
      register: __kerbside_facts
