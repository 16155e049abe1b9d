---
- name: Stage each node's config
  kerbside_stage:
  become: true
  register: __kerbside_staged
  when:
    - __kerbside.plan.settings.mode == 'managed'
    - inventory_hostname in __kerbside.plan.parts.nodes
    - __kerbside_seen.seen.survey is defined

- name: Write the operator's files on the control host
  kerbside_handover:
  run_once: true

- name: Decide which nodes restart
  kerbside_rollout:
  run_once: true
  register: __kerbside_rollout

- name: Create and migrate the database, before any node is replaced
  kerbside_database:
  become: true
  run_once: true
  delegate_to: "{{ item }}"
  loop: "{{ __kerbside_rollout.database_from }}"

- name: Replace one node at a time
  ansible.builtin.include_tasks: replace.yml
  run_once: true
  loop: "{{ __kerbside_rollout.turns }}"
  loop_control:
    loop_var: __kerbside_turn
    label: "{{ __kerbside_turn.node }}"

- name: Retire the hosts that are no longer nodes
  ansible.builtin.include_tasks: retire.yml
  when: __kerbside_rollout.retire is truthy
