---
version: "0.1"
storage:
  filesystem:
    rootdirectory: /var/lib/docker-registry
http:
  addr: :5000
