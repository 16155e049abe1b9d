---
- name: Look at each host
  kerbside:
    job: run.survey.look
  become: true
  register: __kerbside_facts

# These go first: the logins of a user that is gone can make ProxySQL shun MariaDB for everyone.
- name: Remove the containers
  ansible.builtin.import_role:
    name: kerbside_containers
    tasks_from: stop
  become: true
  vars:
    __kerbside_state: absent
  when:
    - __kerbside_facts.survey is defined
    - __kerbside.plan.settings.mode != 'kolla'

- name: Drop the database, unless it went with the cloud
  when:
    - inventory_hostname in __kerbside.plan.groups.nodes
    - __kerbside_facts.survey is defined
    - __kerbside.plan.settings.destroy_data
    - __kerbside.plan.settings.mode == 'managed'
    - ansible_limit is undefined
  block:
    - name: See whether the database answers
      kerbside_openstack:
        job: destroy.find_database
      register: __kerbside_database

    - name: Drop the database
      kerbside:
        job: nodes.database.drop
      become: true
      throttle: 1
      when: __kerbside_database.answers and __kerbside_facts.survey.has_image

- name: Clean each host
  become: true
  when: __kerbside_facts.survey is defined
  block:
    - name: Remove the node's config
      ansible.builtin.import_role:
        name: kerbside_containers
        tasks_from: remove_config
      when: __kerbside.plan.settings.mode != 'kolla'

    - name: Remove HAProxy's and ProxySQL's files
      kerbside:
        job: loadbalancer.config.write
        remove: true
      when: inventory_hostname in __kerbside.plan.groups.balancers

    - name: Take our rules out of the deployed policy files
      kerbside_openstack:
        job: destroy.remove_policy_rules

    - name: Remove the firewall's rules
      kerbside:
        job: firewall.jobs.remove_rules

- name: Clean what the whole cloud shares
  run_once: true
  when: ansible_limit is undefined
  block:
    - name: Remove the canary's project and user
      kerbside_openstack:
        job: destroy.remove_canary

    - name: Remove the groups
      kerbside_openstack:
        job: keystone.jobs.remove_groups

    - name: Remove the account
      kerbside_openstack:
        job: keystone.jobs.remove_account

    - name: Remove the control host's files
      kerbside_openstack:
        job: destroy.remove_local_files
