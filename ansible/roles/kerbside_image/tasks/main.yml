---
- name: Prepare the verdict for a lost host
  kerbside:
    job: ansible.failures.unfinished
    what: Kerbside's image may not have been built or pulled

- name: Build the image
  ansible.builtin.include_tasks: build.yml
  when: __kerbside.plan.image.source == 'nodes'

- name: Pull the image
  become: true
  when: __kerbside.plan.image.source != 'nodes'
  block:
    - name: Log in to the registry
      ansible.builtin.import_tasks: login.yml

    - name: Pull the pinned tag
      kayobe_container_image:
        name: "{{ __kerbside_image }}"
        source: pull
        force_source: "{{ true if __kerbside_renew | default(false) and container_engine == 'docker' else omit }}"
        force: "{{ true if __kerbside_renew | default(false) and container_engine == 'podman' else omit }}"
  rescue:
    - name: Say what failed
      kerbside:
        job: ansible.failures.rescue
        what: the image {{ __kerbside_image }} can't be pulled
        fix: >-
          check kerbside_image; or run kerbside-image.yml, which builds and pushes ours; or set
          kerbside_image_registry to "" to build it on each node

- name: Take that verdict back
  kerbside:
    job: ansible.failures.unfinished
