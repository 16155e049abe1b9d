---
- name: Log in with the site's registry account
  kayobe_container_login:
    registry_url: "{{ kolla_docker_registry }}"
    username: "{{ kolla_docker_registry_username }}"
    password: "{{ kolla_docker_registry_password }}"
  no_log: true
  when:
    - kolla_docker_registry_username is truthy
    - kolla_docker_registry is truthy
    - __kerbside_image.startswith(kolla_docker_registry)
