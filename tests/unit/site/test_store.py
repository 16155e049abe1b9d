import shutil
import stat
from concurrent.futures import ThreadPoolExecutor, wait

import pytest
import yaml
from ansible.parsing.vault import VaultLib, VaultSecret

from kayobe_kerbside import certificates
from kayobe_kerbside.certificates import CA, CA_KEY, CERT, KEY
from kayobe_kerbside.nodes import credentials
from kayobe_kerbside.plan.make import make
from kayobe_kerbside.problems import NotYet, Refused
from kayobe_kerbside.site.store import KEYSTONE_PASSWORD, SECRETS, Store
from tests.support.site import ENVIRONMENT, PlainSite

PASSWORDS = f"{ENVIRONMENT}/kolla/passwords.yml"
VAULT = VaultLib([("default", VaultSecret(b"open"))])


def store_with(folder, passwords=None, **variables):
    return Store(PlainSite(folder, files={PASSWORDS: passwords} if passwords else {}, **variables))


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def deploy(plan, store, deployed_on=(), may_write=True):
    """What the secrets and certificates playbooks do. Returns the names that they wrote."""
    secrets = credentials.secrets(plan, store, deployed_on, may_write)
    files, _ = credentials.certificate(plan, store, deployed_on, may_write)
    store.update_passwords(secrets)
    for name, text in files.items():
        store.write_certificate(name, text)
    return [*secrets, *files]


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    return make(PlainSite(tmp_path_factory.mktemp("site")))


def test_a_bare_environment_gets_files_that_others_cannot_read(tmp_path, plan):
    store = store_with(tmp_path)
    assert deploy(plan, store) == [*SECRETS, CA_KEY, CA, KEY, CERT]
    assert len(set(store.require(*SECRETS).values())) == 3
    assert mode(store.passwords_path) == 0o640
    modes = {path.name: mode(path) for path in store.certificates_path.iterdir()}
    assert modes == {CA_KEY: 0o600, KEY: 0o600, CA: 0o644, CERT: 0o644}


def test_under_vault_secrets_are_encrypted_and_the_sites_are_kept(tmp_path, plan):
    theirs = {"database_password": "0123", "ssh_key": {"private_key": "a\nb\n"}}
    encrypted = VAULT.encrypt(yaml.safe_dump(theirs)).replace(b"\n", b"\r\n")
    store = store_with(tmp_path, encrypted, kolla_ansible_vault_password="open")
    deploy(plan, store)
    stored = yaml.safe_load(VAULT.decrypt(store.passwords_path.read_bytes()))
    assert stored == theirs | store.require(*SECRETS)
    files = store.certificates_path.iterdir()
    assert {path.name for path in files if VAULT.is_encrypted(path.read_bytes())} == {CA_KEY, KEY}
    assert deploy(plan, store) == []


@pytest.mark.parametrize(
    ("content", "password", "words"),
    [
        (VAULT.encrypt("a: hunter2"), "", "can't be decrypted"),
        (VAULT.encrypt("a: hunter2"), "wrong", "can't be decrypted"),
        (b"$ANSIBLE_VAULT;1.1;AES256\n<<<<<<< HEAD\n", "open", "can't be decrypted"),
        (b"hunter2", "", "not a YAML mapping"),
        (b"a: 'hunter2", "", "not valid YAML"),
        (b"a: hunter2\xe9", "", "not valid YAML"),
    ],
    ids=range(6),
)
def test_a_file_that_cannot_be_read_is_not_overwritten(tmp_path, content, password, words):
    store = store_with(tmp_path, content, kolla_ansible_vault_password=password)
    with pytest.raises(Refused, match=words) as refusal:
        store.update_passwords({KEYSTONE_PASSWORD: "new"})
    assert "hunter2" not in str(refusal.value)
    assert store.passwords_path.read_bytes() == content


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("123456", "123456"), ("0", "0"), ("'0123'", "0123"), ("'%@#:/\"{{'", '%@#:/"{{')],
)
def test_a_password_survives_windows_and_a_rewrite(tmp_path, typed, meant):
    store = store_with(tmp_path, f"\ufeff---\r\n{KEYSTONE_PASSWORD}: {typed}\r\n")
    assert store.passwords(KEYSTONE_PASSWORD) == {KEYSTONE_PASSWORD: meant}
    store.update_passwords({"other": "x"})
    assert store.passwords(KEYSTONE_PASSWORD) == {KEYSTONE_PASSWORD: meant}


@pytest.mark.parametrize(
    ("typed", "fix"),
    [("0123", "in quotes"), ("1.10", "in quotes"), ("no", "in quotes"), ("'a '", "choose another")],
)
def test_a_password_that_would_arrive_changed_is_refused(tmp_path, typed, fix):
    with pytest.raises(Refused, match=fix):
        store_with(tmp_path, f"{KEYSTONE_PASSWORD}: {typed}").passwords(KEYSTONE_PASSWORD)


def test_a_custom_password_wins_unless_kayobe_would_keep_changing_it(tmp_path):
    def read(custom):
        variables = {"kolla_ansible_custom_passwords": {KEYSTONE_PASSWORD: custom}}
        store = store_with(tmp_path, f"{KEYSTONE_PASSWORD}: stored", **variables)
        return store.require(KEYSTONE_PASSWORD)[KEYSTONE_PASSWORD]

    assert read(1234) == "1234"
    with pytest.raises(Refused, match="a new one at every run"):
        read(None)


def test_a_removed_secret_names_the_playbook_that_makes_it(tmp_path):
    store = store_with(tmp_path, f"{KEYSTONE_PASSWORD}: a\nother: b")
    store.update_passwords({KEYSTONE_PASSWORD: None})
    with pytest.raises(NotYet, match=r"run kerbside-secrets\.yml"):
        store.require(KEYSTONE_PASSWORD, "other")


def test_a_linked_file_is_written_through_its_link(tmp_path):
    store, real = store_with(tmp_path), tmp_path / "real.yml"
    real.write_text("a: b")
    store.passwords_path.parent.mkdir()
    store.passwords_path.symlink_to(real)
    store.update_passwords({"c": "d"})
    assert real.read_text() == "a: b\nc: d\n"


def test_a_fresh_clone_on_another_host_changes_nothing(tmp_path, plan):
    first = store_with(tmp_path / "first")
    deploy(plan, first)
    shutil.copytree(tmp_path / "first", tmp_path / "clone", symlinks=True)
    clone = store_with(tmp_path / "clone")
    for path in clone.certificates_path.iterdir():  # As git's autocrlf leaves them.
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert deploy(plan, clone, deployed_on=["controller0"]) == []
    assert clone.certificates() == first.certificates()


@pytest.mark.parametrize("lost", ["passwords.yml", "certificates/*", f"certificates/{CERT}"])
def test_what_was_not_committed_is_not_invented_over_a_running_kerbside(tmp_path, plan, lost):
    store = store_with(tmp_path)
    deploy(plan, store)
    for path in store.passwords_path.parent.glob(lost):
        path.unlink()
    with pytest.raises(Refused, match=r"controller0 is already set up.*commit them"):
        deploy(plan, store, deployed_on=["controller0"])
    consenting = make(PlainSite(tmp_path, kerbside_replace_lost=True))
    assert deploy(consenting, store, deployed_on=["controller0"])


@pytest.mark.parametrize("name", ["secrets", "certificate"])
def test_a_hook_that_may_not_write_names_the_playbook(tmp_path, plan, name):
    with pytest.raises(Refused, match=f"kerbside_generate_secrets is false.*run kerbside-{name}"):
        getattr(credentials, name)(plan, store_with(tmp_path), [], may_write=False)


def test_a_second_run_waits_for_the_store_and_sees_all_that_the_first_wrote(tmp_path):
    first, second = store_with(tmp_path), store_with(tmp_path)
    with ThreadPoolExecutor() as pool, first.locked():
        first.write_certificate(certificates.KEY, "key")
        reading = pool.submit(second.certificates)
        assert not wait([reading], timeout=0.2).done
        first.write_certificate(certificates.CERT, "cert")
    assert reading.result() == {certificates.KEY: "key", certificates.CERT: "cert"}
