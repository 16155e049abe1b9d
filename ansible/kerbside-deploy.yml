---
# Deploys Kerbside's nodes. In external mode it writes their files to $KOLLA_CONFIG_PATH/kerbside.
- name: Stop a run that would reach no host
  ansible.builtin.import_playbook: kerbside-any-host.yml

- name: Deploy Kerbside
  hosts: overcloud
  gather_facts: false
  any_errors_fatal: true
  tags: kerbside
  roles:
    - kerbside_plan
    - kerbside_deploy

- name: Replace Kerbside's nodes, one at a time
  hosts: "{{ groups.kerbside_restarting | default('!all') }}"
  serial: 1
  gather_facts: false
  any_errors_fatal: true
  become: true
  tags: kerbside
  tasks:
    - name: Replace the node
      ansible.builtin.include_role:
        name: kerbside_deploy
        tasks_from: replace

- name: Retire the hosts that are no longer Kerbside's nodes
  hosts: "{{ 'overcloud' if groups.kerbside_retiring is defined else '!all' }}"
  gather_facts: false
  any_errors_fatal: true
  tags: kerbside
  roles:
    - kerbside_plan
  tasks:
    - name: Retire them
      ansible.builtin.include_role:
        name: kerbside_deploy
        tasks_from: retire

# A site that has been moved has no old grants, and pays nothing for this play.
- name: Take our roles off the projects that earlier releases used
  hosts: "{{ 'overcloud' if groups.kerbside_moving is defined else '!all' }}"
  gather_facts: false
  any_errors_fatal: true
  tags: kerbside
  roles:
    - kerbside_plan
  tasks:
    - name: See which of them each host still logs in to
      kerbside_openstack:
        job: nodes.old_projects.find_needs
      become: true
      register: __kerbside_old_projects

    - name: Leave those that no host needs
      kerbside_openstack:
        job: nodes.old_projects.leave
      run_once: true

- name: End with a verdict
  ansible.builtin.import_playbook: kerbside-verdict.yml
  vars:
    __kerbside_done: deploy
