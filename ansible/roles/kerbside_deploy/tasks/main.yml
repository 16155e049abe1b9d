---
# A node takes its new sources at once, and they name our own project.
- name: Give our roles on our own project, if this run hasn't yet
  kerbside_openstack:
    job: nodes.old_projects.join_own_project
  become: true
  throttle: 1
  when:
    - __kerbside_account is undefined or __kerbside_groups is undefined
    - __kerbside.plan.settings.mode == 'managed'
    - inventory_hostname in __kerbside.plan.groups.nodes

- name: Look at each host, and stage each node's config
  kerbside:
    job: nodes.roll.stage
  become: true
  register: __kerbside_facts

- name: Write the operator's files on the control host
  kerbside:
    job: nodes.config.write_operator_files
  run_once: true

- name: Decide which nodes restart
  kerbside:
    job: nodes.roll.decide
  run_once: true
  register: __kerbside_rollout

- name: Stop here if nothing is to change
  ansible.builtin.meta: end_play
  when: >-
    not (__kerbside_rollout.turns or __kerbside_rollout.retire or __kerbside_rollout.database_from
    or __kerbside_rollout.declare_from or __kerbside_rollout.sources_to or __kerbside_is_moving)

- name: Keep the former nodes from writing old sources back to the database
  kerbside:
    job: nodes.roll.update_sources
  become: true
  when: inventory_hostname in __kerbside_rollout.sources_to

- name: Create and migrate the database, before any node is replaced
  kerbside:
    job: nodes.database.migrate
  become: true
  when: inventory_hostname in __kerbside_rollout.database_from

- name: Store the profiles and the list of hosts
  kerbside:
    job: nodes.roll.declare
  become: true
  when: inventory_hostname in __kerbside_rollout.declare_from

- name: Line up the nodes that restart
  ansible.builtin.add_host:
    name: "{{ item.node }}"
    groups: kerbside_restarting
  changed_when: false
  loop: "{{ __kerbside_rollout.turns }}"
  loop_control:
    label: "{{ item.node }}"

- name: Line up the nodes that retire
  ansible.builtin.add_host:
    name: "{{ item }}"
    groups: kerbside_retiring
  changed_when: false
  loop: "{{ __kerbside_rollout.retire }}"

- name: Line up the play that takes old grants away
  ansible.builtin.add_host:
    name: "{{ inventory_hostname }}"
    groups: kerbside_moving
  changed_when: false
  when: __kerbside_is_moving
