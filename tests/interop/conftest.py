import pytest

pytest.register_assert_rewrite("harness", "sessions")


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    """Every test starts in an empty folder, where no mcpreel.yaml and no CI setting changes a default."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CI", raising=False)
    for name in ("MCPREEL_RECORD", "MCPREEL_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.delenv(name, raising=False)
