---
# Stops the containers, or with __kerbside_state: absent removes them. They stay so after a reboot.
- name: Prepare the verdict for a lost host
  kerbside:
    job: ansible.failures.unfinished
    what: Kerbside's containers may not have been stopped

- name: Stop the containers
  block:
    - name: Stop the containers with Docker
      community.docker.docker_container:
        name: "{{ item }}"
        state: "{{ __kerbside_state }}"
        comparisons:
          "*": ignore
      loop: "{{ __kerbside_existing }}"
      when: __kerbside_engine == 'docker'

    - name: Stop the containers with Podman
      when: __kerbside_engine == 'podman'
      block:
        - name: Remove the unit that starts them after a reboot
          ansible.builtin.file:
            path: /etc/systemd/system/{{ item }}kerbside-containers.service
            state: absent
          loop: [multi-user.target.wants/, ""]

        - name: Stop each container
          containers.podman.podman_container:
            name: "{{ item }}"
            state: "{{ __kerbside_state }}"
          loop: "{{ __kerbside_existing }}"
  rescue:
    - name: Say what failed
      kerbside:
        job: ansible.failures.rescue
        what: Kerbside's containers can't be stopped

- name: Take that verdict back
  kerbside:
    job: ansible.failures.unfinished
