---
# Kolla takes these from their makers' repositories. The lab takes Debian's own builds.
debian:
  docker-ce: {distro: true}
  erlang: {distro: true}
  mariadb: {distro: true}
  proxysql: {distro: true}
  rabbitmq: {distro: true}
