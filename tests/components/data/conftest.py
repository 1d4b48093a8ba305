import pytest

from recfunnel.components.config import Config
from recfunnel.components.data.loading import load_dataset


@pytest.fixture
def load(tmp_path):
    """Writes the files, and loads them with the given keys of [events] and the given other sections."""

    def load(files, events=None, **sections):
        for name, content in files.items():
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        config = Config.model_validate({"events": {"path": "log*", **(events or {})}, **sections})
        return load_dataset(config, tmp_path)

    return load
