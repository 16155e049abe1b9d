---
# Stops Kerbside's containers, which ends every open console. A deploy starts them again.
- name: Stop Kerbside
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

    - name: Stop the containers
      ansible.builtin.import_role:
        name: kerbside_containers
        tasks_from: stop
      become: true
      vars:
        __kerbside_state: "{{ __kerbside_stop_state | default('stopped') }}"
      when: __kerbside_facts.survey is defined and __kerbside_existing is truthy

- name: End with a verdict
  ansible.builtin.import_playbook: kerbside-verdict.yml
  vars:
    __kerbside_done: stop
