---
# Private to "kayobe-kerbside trace". It changes nothing.
- name: Trace one option
  hosts: "overcloud:&{{ __kerbside_trace.request.host | default('all') }}"
  gather_facts: false
  tags: kerbside
  vars:
    __kerbside_despite_errors: true
  roles:
    - kerbside_plan
  tasks:
    - name: Follow it from its default to the running container
      kerbside:
        job: trace.jobs.answer
        request: "{{ __kerbside_trace.request }}"
        path: "{{ __kerbside_trace.answer }}"
      become: true
      when: inventory_hostname == __kerbside_trace.request.host
