---
- name: Replace Kerbside on {{ __kerbside_turn.node }}
  become: true
  run_once: true
  delegate_to: "{{ __kerbside_turn.node }}"
  vars:
    __kerbside_node: "{{ __kerbside_turn.node }}"
  block:
    - name: Drain {{ __kerbside_node }}
      kerbside_node:
        state: drained
      when: __kerbside_turn.drain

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

    - name: Wait for the health of {{ __kerbside_node }}
      kerbside_node:
        state: healthy
        settle: "{{ __kerbside_turn.settle }}"
