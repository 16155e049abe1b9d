---
- name: Build the image here
  become: true
  when: not ansible_check_mode
  block:
    - name: Copy the Containerfile and the pinned requirements
      ansible.builtin.copy:
        src: "{{ role_path }}/files/"
        dest: "{{ __kerbside_context }}/"
        mode: "0644"
        directory_mode: "0755"

    # Kolla gives Docker no bridge, so a build has a network only if it has the host's.
    - name: Build it with Docker
      community.docker.docker_image:
        name: "{{ __kerbside_image }}"
        source: build
        timeout: 1800
        build:
          path: "{{ __kerbside_context }}"
          dockerfile: Containerfile
          args: "{{ __kerbside_build_args }}"
          network: host
      when: container_engine == 'docker'

    - name: Build it with Podman
      containers.podman.podman_image:
        name: "{{ __kerbside_image }}"
        path: "{{ __kerbside_context }}"
        build:
          extra_args: >-
            --network=host
            {{ __kerbside_build_args.items() | map('join', '=') | map('quote')
               | map('regex_replace', '^', '--build-arg=') | join(' ') }}
      when: container_engine == 'podman'
  rescue:
    - name: Say what failed
      kerbside:
        job: ansible.failures.rescue
        what: Kerbside's image can't be built
        fix: check kerbside_base_image and kerbside_image_build_args
