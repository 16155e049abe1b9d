---
# With a registry, builds the image and pushes it. Then makes sure that each node has it.
- name: Publish Kerbside's image
  hosts: container-image-builders:overcloud
  gather_facts: false
  any_errors_fatal: true
  tags: kerbside
  roles:
    - kerbside_plan
  tasks:
    - name: Build and push the image on the seed, or else on a node
      ansible.builtin.include_role:
        name: kerbside_image
        tasks_from: publish
      when:
        - __kerbside.plan.settings.mode == 'managed'
        - __kerbside.plan.image.source == 'registry'
        - inventory_hostname == (__kerbside_builders | select('in', ansible_play_hosts) | first | default(''))
      vars:
        __kerbside_builders: "{{ groups['container-image-builders'] | default([]) + __kerbside.plan.groups.nodes }}"

- name: Bring the image to the nodes
  ansible.builtin.import_playbook: kerbside-pull.yml
  vars:
    __kerbside_is_part: true

- name: Do the same for libvirt's image
  ansible.builtin.import_playbook: kerbside-qemu.yml

- name: End with a verdict
  ansible.builtin.import_playbook: kerbside-verdict.yml
  vars:
    __kerbside_done: image
