---
# A node takes its new sources at once, and they name our own project.
- name: Give our roles on our own project, if this run hasn't yet
  kerbside_join_project:
  become: true
  throttle: 1
  when:
    - __kerbside_account is undefined or __kerbside_groups is undefined
    - __kerbside.plan.settings.mode == 'managed'
    - inventory_hostname in __kerbside.plan.parts.nodes

- name: Look at each host, and stage each node's config
  kerbside_stage:
  become: true
  register: __kerbside_seen

- name: Write the operator's files on the control host
  kerbside_handover:
  run_once: true

- name: Decide which nodes restart
  kerbside_rollout:
  run_once: true
  register: __kerbside_rollout

- name: Stop here if nothing is to change
  ansible.builtin.meta: end_play
  when: >-
    not (__kerbside_rollout.queue or __kerbside_rollout.database_from or __kerbside_rollout.sources_to
    or __kerbside_is_moving)

- name: Keep the former nodes from writing old sources back to the database
  kerbside_sources:
  become: true
  when: inventory_hostname in __kerbside_rollout.sources_to

- name: Create and migrate the database, before any node is replaced
  kerbside_database:
  become: true
  when: inventory_hostname in __kerbside_rollout.database_from

- name: Line the nodes up for the plays that follow
  ansible.builtin.add_host:
    name: "{{ item.host }}"
    groups: "{{ item.group }}"
  changed_when: false
  loop: "{{ __kerbside_rollout.queue }}"

- name: Line up the play that takes old grants away
  ansible.builtin.add_host:
    name: "{{ inventory_hostname }}"
    groups: kerbside_moving
  changed_when: false
  when: __kerbside_is_moving
