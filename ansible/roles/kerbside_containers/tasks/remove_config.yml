---
- name: Prepare the verdict for a lost host
  kerbside:
    job: ansible.failures.unfinished
    what: Kerbside's config may not have been removed

- name: Remove the node's config
  ansible.builtin.file:
    path: "{{ item }}"
    state: absent
  loop:
    - /var/lib/kerbside
    - "{{ __kerbside.plan.cloud.config_directory }}/kerbside"

- name: Take that verdict back
  kerbside:
    job: ansible.failures.unfinished
