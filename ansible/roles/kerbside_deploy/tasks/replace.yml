---
- name: Drain the node
  kerbside:
    job: nodes.roll.drain

- name: Replace the containers
  block:
    - name: Remove the old containers
      ansible.builtin.import_role:
        name: kerbside_containers
        tasks_from: stop
      vars:
        __kerbside_state: absent

    - name: Make the staged config the running one
      kerbside:
        job: nodes.roll.activate

    - name: Start the new containers
      ansible.builtin.import_role:
        name: kerbside_containers
        tasks_from: start
  rescue:
    - name: Say where the roll stopped
      kerbside:
        job: ansible.failures.rescue
        what: >-
          {{ __kerbside.plan.hosts[inventory_hostname].engine }} couldn't replace Kerbside's containers,
          so no other node restarts
        fix: correct that, and deploy again

- name: Wait until the node is healthy
  kerbside:
    job: nodes.roll.await_health
    seconds: "{{ __kerbside_start_seconds }}"
