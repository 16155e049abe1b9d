import resource

from kayobe_kerbside.common.reach import reach


def test_each_target_gets_its_own_verdict_and_hears_nothing(servers):
    listener = servers.listen()
    targets = [
        ("127.0.0.1", servers.dropping()),
        listener.getsockname(),
        ("a..b", 1),
        ("127.0.0.1", servers.refusing()),
    ]
    assert reach(targets, timeout=0.5) == ["dropped", "open", "unreachable", "refused"]
    with listener.accept()[0] as sock:
        assert sock.recv(1) == b""


def test_no_targets():
    assert reach([]) == []


def test_more_targets_than_descriptors(servers):
    targets = [("127.0.0.1", servers.dropping()), *[("127.0.0.1", servers.refusing())] * 9] * 100
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (128, limits[1]))
    servers.callback(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
    assert reach(targets, timeout=0.5) == ["dropped", *["refused"] * 9] * 100
