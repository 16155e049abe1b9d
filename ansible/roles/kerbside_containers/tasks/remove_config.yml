---
- name: Remove the node's config
  ansible.builtin.file:
    path: "{{ item }}"
    state: absent
  loop:
    - /var/lib/kerbside
    - "{{ __kerbside.plan.cloud.config_directory }}/kerbside"
