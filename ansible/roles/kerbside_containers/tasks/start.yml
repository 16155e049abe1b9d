---
- name: Prepare the verdict for a lost host
  kerbside:
    job: ansible.failures.unfinished
    what: Kerbside's containers may not have been started

- name: Start the containers with Docker
  community.docker.docker_container:
    name: kerbside_{{ item }}
    image: "{{ __kerbside.plan.image.name }}"
    pull: never
    entrypoint: [python3]
    command: [-m, kayobe_kerbside.runtime, "{{ item }}"]
    env:
      PYTHONPATH: /etc/kerbside
    user: "42495"
    network_mode: host
    volumes: "{{ __kerbside_volumes }}"
    labels: "{{ __kerbside_labels }}"
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opts: [no-new-privileges]
    ulimits: ["nofile:{{ __kerbside_open_files }}"]
    restart_policy: unless-stopped
    stop_timeout: 20
    healthcheck:
      test: [CMD, python3, -m, kayobe_kerbside.runtime, health, "{{ item }}"]
      interval: 30s
      start_period: 30s
  loop: "{{ __kerbside_parts }}"
  when: __kerbside_engine == 'docker'

- name: Start the containers with Podman
  when: __kerbside_engine == 'podman'
  block:
    - name: Install the unit that starts them after a reboot
      ansible.builtin.copy:
        src: kerbside-containers.service
        dest: /etc/systemd/system/
        mode: "0644"

    - name: Enable that unit
      ansible.builtin.systemd_service:
        name: kerbside-containers.service
        enabled: true

    # With no-new-privileges, Podman under Ubuntu 24.04's AppArmor leaves a container no network.
    # The supervisor sets that flag itself.
    - name: Start each container
      containers.podman.podman_container:
        name: kerbside_{{ item }}
        image: "{{ __kerbside.plan.image.name }}"
        entrypoint: python3
        command: [-m, kayobe_kerbside.runtime, "{{ item }}"]
        env:
          PYTHONPATH: /etc/kerbside
        user: "42495"
        network: host
        volume: "{{ __kerbside_volumes }}"
        label: "{{ __kerbside_labels }}"
        read_only: true
        cap_drop: [ALL]
        ulimit: ["nofile={{ __kerbside_open_files }}"]
        http_proxy: false
        restart_policy: on-failure
        stop_timeout: 20
        healthcheck: python3 -m kayobe_kerbside.runtime health {{ item }}
        healthcheck_interval: 30s
        healthcheck_start_period: 30s
      loop: "{{ __kerbside_parts }}"
