---
# The half of kerbside-image.yml that a deploy runs. With a registry it only pulls.
- name: Look at each host
  ansible.builtin.import_playbook: kerbside-survey.yml

- name: Bring Kerbside's image to its nodes
  hosts: overcloud
  gather_facts: false
  any_errors_fatal: true
  tags: kerbside
  roles:
    - kerbside_plan
  tasks:
    - name: Leave out the hosts that need no image
      ansible.builtin.meta: end_host
      when: >-
        __kerbside.plan.settings.mode != 'managed'
        or inventory_hostname not in __kerbside.plan.parts.nodes
        or __kerbside_seen.seen.survey.has_image | default(true)

    - name: Pull or build the image
      ansible.builtin.include_role:
        name: kerbside_image
