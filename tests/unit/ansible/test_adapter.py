from kayobe_kerbside.ansible.adapter import reason_of


def test_podmans_own_reason_is_given_in_place_of_its_exit_code():
    refused = {
        "failed": True,
        "msg": "Container kerbside_api exited with code 126 when runed",
        "stderr_lines": ['level=warning msg="no cgroup"', "Error: runc: error setting rlimit"],
    }
    assert reason_of({"results": [{"changed": True}, refused]}) == "runc: error setting rlimit"
    assert reason_of(refused | {"stderr_lines": []}) == refused["msg"]
