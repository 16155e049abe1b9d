import pytest

from kayobe_kerbside.api.errors import proxy_for


@pytest.mark.parametrize(
    ("no_proxy", "host", "direct"),
    [
        ("10.0.0.0/8", "10.0.0.2", True),
        ("10.0.0.0/8", "192.0.2.2", False),
        ("fd00::2", "[fd00::2]", True),
        ("other.test, .example.test", "id.example.test", True),
    ],
)
def test_no_proxy_is_read_as_the_client_reads_it(monkeypatch, no_proxy, host, direct):
    monkeypatch.setenv("http_proxy", "127.0.0.1:9")
    monkeypatch.setenv("no_proxy", no_proxy)
    assert (proxy_for(f"http://{host}:5000/v3") is None) == direct
