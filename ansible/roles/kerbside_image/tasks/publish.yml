---
- name: Prepare the verdict for a lost host
  kerbside:
    job: ansible.failures.unfinished
    what: Kerbside's image may not have been built and pushed

- name: Build the image
  ansible.builtin.import_tasks: build.yml

- name: Push the image
  become: true
  when: not ansible_check_mode and __kerbside.push
  block:
    - name: Log in to the registry
      ansible.builtin.import_tasks: login.yml

    - name: Push it with Docker
      community.docker.docker_image_push:
        name: "{{ __kerbside_image }}"
        timeout: 1800
      when: container_engine == 'docker'

    - name: Push it with Podman
      containers.podman.podman_image:
        name: "{{ __kerbside_image }}"
        pull: false
        push: true
        push_args:
          dest: "{{ __kerbside_image }}"
      when: container_engine == 'podman'
  rescue:
    - name: Say what failed
      kerbside:
        job: ansible.failures.rescue
        what: the image {{ __kerbside_image }} can't be pushed
        fix: check kerbside_image_registry and the registry's login

- name: Say that the image stays where it was built
  ansible.builtin.debug:
    msg: "{{ __kerbside_image }} is not pushed. Give the command --push, or run kerbside-image.yml."
  when: not __kerbside.push

- name: Take that verdict back
  kerbside:
    job: ansible.failures.unfinished
