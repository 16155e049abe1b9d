---
- name: Drain the node
  kerbside_node:
    state: drained
    drain: "{{ __kerbside_rollout.turns[inventory_hostname].drain }}"

- name: Replace the containers
  block:
    - name: Remove the old containers
      ansible.builtin.import_role:
        name: kerbside_containers
        tasks_from: stop
      vars:
        __kerbside_state: absent

    - name: Make the staged config the running one
      kerbside_node:
        state: activated

    - name: Start the new containers
      ansible.builtin.import_role:
        name: kerbside_containers
        tasks_from: start
  rescue:
    - name: Say where the roll stopped
      kerbside_node:
        state: stuck

- name: Wait until the node is healthy
  kerbside_node:
    state: healthy
    settle: "{{ __kerbside_rollout.turns[inventory_hostname].settle }}"
    options: "{{ __kerbside_rollout.turns[inventory_hostname].options }}"
