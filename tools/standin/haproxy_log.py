"""Prints what HAProxy logs. In Kolla, Fluentd listens here."""

import socket

with socket.socket(type=socket.SOCK_DGRAM) as listener:
    listener.bind(("198.51.100.10", 5140))
    while True:
        print(listener.recv(65536).decode(errors="replace"), flush=True)
