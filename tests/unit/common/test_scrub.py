import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kayobe_kerbside.common.scrub import one_line, scrub

SECRET = "5ec2e7aa-1111-4222-8333-944445555666"


@pytest.mark.parametrize("wrap", [str, repr, json.dumps, lambda text: json.dumps(repr(text))])
@pytest.mark.parametrize(
    "text",
    [
        f"GET /nova-console.vv?token={SECRET} HTTP/1.1",
        f"/login?next=%2Fnova-console.vv%3Ftoken%3D{SECRET}",
        f"kwargs: {{'token': '{SECRET}'}}",
        f'{{"Cookie": "theme=dark; session={SECRET}"}}',
        f"Cookie: theme=dark; session={SECRET}",
        f"Authorization: Bearer {SECRET}",
        f"X-Auth-Token: {SECRET}",
        f"password='two words {SECRET}'",
        json.dumps({"password": f'a"b{SECRET}'}),
        f"ForbiddenException('No ConsoleAuthToken found for {SECRET}')",
        f"no connection to http://nova/v2.1/os-console-auth-tokens/{SECRET}: aborted",
        f"mysql+pymysql://kerbside:p@s/{SECRET}@db/kerbside",
        f"bad eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJ1In0.{SECRET} here",
        f"bad gAAAAAB{SECRET} here",
    ],
)
def test_a_credential_goes_however_it_is_quoted(text, wrap):
    assert SECRET not in scrub(wrap(text))


@pytest.mark.parametrize(
    "text",
    [
        f'{{"message": "Created authentication token", "uuid": "{SECRET}"}}',
        '{"error": "nova token not found", "status": 404}',
        "Access denied for user 'kerbside'@'node' (using password: YES)",
        "https://cloud.example.com:13002/nova-console.vv",
    ],
)
def test_what_an_operator_needs_stays(text):
    assert scrub(text) == text


def test_a_scrubbed_record_is_still_json():
    record = {"url": f"/?token={SECRET}", "kwargs": {"token": SECRET}, "path": "/"}
    expected = {"url": "/?token=***", "kwargs": {"token": "***"}, "path": "/"}
    assert json.loads(scrub(json.dumps(record))) == expected


@given(st.binary(max_size=300), st.binary())
def test_any_text_becomes_one_short_line_without_the_secret(before, after):
    line = one_line(before.decode("latin-1") + SECRET + after.decode("latin-1"), [SECRET, ""])
    assert line.isprintable()
    assert len(line) <= 240
    assert SECRET[:8] not in line
