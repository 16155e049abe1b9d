---
# A task's own loop would hide its item from the variables of the connection.
- name: Take that step on {{ item }}
  kerbside:
    job: "{{ __kerbside_job }}"
  become: true
  delegate_to: "{{ item }}"
  vars:
    # Kayobe's ansible_host depends on inventory_hostname, which delegation doesn't change.
    ansible_host: "{{ hostvars[item].ansible_host | default(item) }}"
