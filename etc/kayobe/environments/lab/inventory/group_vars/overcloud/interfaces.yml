---
ansible_python_interpreter: /usr/bin/python3
internal_interface: eth0
