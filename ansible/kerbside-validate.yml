---
- name: Stop a run that would reach no host
  ansible.builtin.import_playbook: kerbside-any-host.yml

- name: Validate Kerbside's front door
  hosts: overcloud
  gather_facts: false
  any_errors_fatal: true
  tags: kerbside
  vars:
    __kerbside_purpose: validation
  roles:
    - kerbside_plan
  tasks:
    - name: Look at each host
      kerbside:
        job: validate.survey.survey
      become: true
      register: __kerbside_facts

    - name: Choose who tries which ports
      kerbside:
        job: validate.survey.choose_targets
      run_once: true
      register: __kerbside_targets

    - name: Try the hypervisors, the nodes and the VIPs
      kerbside:
        job: validate.survey.try_targets
      register: __kerbside_reached
      when: inventory_hostname in __kerbside_targets.of

    - name: Open a console as a user does, and report
      kerbside_openstack:
        job: validate.jobs.validate
      run_once: true
      delegate_to: "{{ __kerbside.plan.settings.validate_from }}"
      vars:
        # Kayobe's ansible_host depends on inventory_hostname, which delegation doesn't change.
        ansible_host: "{{ hostvars[kerbside_validate_from].ansible_host | default(kerbside_validate_from) }}"
