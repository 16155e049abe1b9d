"""Connections to the cloud, against a server on loopback."""

import pytest
from keystoneauth1 import exceptions, noauth
from keystoneauth1.adapter import Adapter

from kayobe_kerbside.api import login


def of_a_playbook(url, _):
    return login.connect(noauth.NoAuth(url), True, "public", None)


def of_a_command(url, monkeypatch):
    monkeypatch.setenv("OS_AUTH_TYPE", "none")
    monkeypatch.setenv("OS_ENDPOINT", url)
    return login.from_environment("envvars")


@pytest.fixture(params=[of_a_playbook, of_a_command])
def ask(request, servers, monkeypatch):
    """Asks a service that hangs up so many times before it answers."""

    def ask(hang_ups):
        replies = iter([b""] * hang_ups + [b"HTTP/1.0 204 No Content\r\n\r\n"])

        def handler(sock):
            sock.recv(4096)
            sock.sendall(next(replies))

        url = f"http://127.0.0.1:{servers.serve(handler)}"
        cloud = request.param(url, monkeypatch)
        retries = cloud.config.get_connect_retries("placement")
        return Adapter(cloud.session, connect_retries=retries).get(url).status_code

    return ask


def test_a_connection_that_a_balancer_closed_is_made_again(ask):
    assert ask(hang_ups=1) == 204


def test_a_service_that_keeps_hanging_up_is_given_up(ask):
    with pytest.raises(exceptions.ConnectFailure):
        ask(hang_ups=2)
