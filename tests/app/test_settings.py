import pytest

from app.settings import load_settings
from simcore.spec.errors import InputError


@pytest.mark.parametrize(
    ("given", "needed"),
    [
        ({}, False),
        ({"host": "localhost"}, False),
        ({"host": "::1"}, False),
        ({"require_tokens": True}, True),
        ({"host": "0.0.0.0", "require_tokens": False}, True),
        ({"host": "::"}, True),
        ({"host": ""}, True),
        ({"host": "localhost.example"}, True),
        ({"allowed_hosts": "traincast.example"}, True),
    ],
)
def test_only_loopback_is_ever_open(given, needed):
    assert load_settings(**given).needs_tokens is needed


def test_a_child_process_reads_the_same_settings(monkeypatch):
    settings = load_settings(allowed_hosts="A.example, b", database_url="postgres://u:p@h/d", max_upload_bytes="1e9")
    for name, value in settings.as_environment().items():
        monkeypatch.setenv(name, value)
    assert load_settings() == settings
    assert (settings.allowed_hosts, settings.max_upload_bytes) == (("a.example", "b"), 10**9)
    assert "u:p" not in repr(settings)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("SLOTS", "0"),
        ("LEASE_S", "nan"),
        ("LEASE_S", "2"),
        ("MAX_UPLOAD_BYTES", "big"),
        ("DATABASE_URL", "mysql://u:hunter2@h"),
    ],
)
def test_a_bad_setting_is_named(name, value, monkeypatch):
    monkeypatch.setenv(f"TRAINCAST_{name}", value)
    with pytest.raises(InputError) as refusal:
        load_settings()
    assert refusal.value.info.field == f"TRAINCAST_{name}"
    assert "hunter2" not in str(refusal.value)
