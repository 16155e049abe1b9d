---
# For kerbside-image.yml and the hooks: the nova-libvirt image that kerbside_qemu_source asks for.
# A deploy's precheck brings it by itself.
- name: Derive an image whose QEMU has SPICE
  hosts: "{{ 'container-image-builders:overcloud' if kerbside_qemu_source | default('') else '!all' }}"
  gather_facts: false
  any_errors_fatal: true
  tags: kerbside
  vars:
    __kerbside_purpose: qemu
    __kerbside_builder: "{{ groups['container-image-builders'] | default([]) | first | default('') }}"
    __kerbside_has_builder: "{{ __kerbside_builder is truthy and __kerbside.plan.image.namespace is truthy }}"
  roles:
    - kerbside_plan
  tasks:
    - name: Build and push it on the seed
      kerbside:
        job: images.derived.publish
      become: true
      when:
        - __kerbside.plan.settings.qemu_source is truthy
        - __kerbside_has_builder | bool and inventory_hostname == __kerbside_builder
        - not __kerbside_asked_to_pull | default(false)

    - name: Pull or build it on each hypervisor
      kerbside:
        job: images.derived.deliver
      become: true
      when:
        - __kerbside.plan.settings.qemu_source is truthy
        - inventory_hostname in __kerbside.plan.groups.hypervisors
        - not (__kerbside_has_builder | bool and __kerbside_hook | default('') == 'build')
