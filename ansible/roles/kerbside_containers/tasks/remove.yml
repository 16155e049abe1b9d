---
- name: Remove the containers
  ansible.builtin.import_tasks: stop.yml
  vars:
    __kerbside_state: absent

- name: Remove the node's config
  ansible.builtin.file:
    path: "{{ item }}"
    state: absent
  loop:
    - /var/lib/kerbside
    - "{{ __kerbside.plan.cloud.config_directory }}/kerbside"
