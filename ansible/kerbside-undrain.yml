---
# Puts the nodes in --limit back into service, after kerbside-drain.yml.
- name: Stop a run that would reach no host
  ansible.builtin.import_playbook: kerbside-any-host.yml

- name: Put Kerbside's nodes back into service
  hosts: overcloud
  gather_facts: false
  tags: kerbside
  roles:
    - kerbside_plan
  tasks:
    - name: Take each node's mark away, and wait until it serves
      kerbside:
        job: nodes.maintenance.undrain
      become: true
