import shutil

import pytest
import tomlkit

from recfunnel.components import storage
from tests.projects import Workspace


class Cluster:
    """A project whose files are on S3. Its machines are folders that begin with only the config."""

    def __init__(self, folder, bucket):
        self.folder, self.bucket = folder, bucket
        self.export = Workspace.of_a_small_shop(folder / "export")
        self.settings = tomlkit.parse(self.export.config.read_text())
        self.settings["storage"] = {"url": f"{bucket}/state"}
        for name, pattern in (("events", "event*.csv"), ("users", "users.csv"), ("items", "items.csv")):
            self.settings[name]["path"] = f"{bucket}/export/{pattern}"
        self.upload()

    def upload(self):
        with storage.opened(self.bucket) as (store, root):
            for file in self.export.folder.glob("*.csv"):
                store.put_file(str(file), f"{root}/export/{file.name}")

    def machine(self, name):
        shutil.rmtree(self.folder / name, ignore_errors=True)
        (self.folder / name).mkdir()
        (machine := Workspace(self.folder / name)).config.write_text(tomlkit.dumps(self.settings))
        return machine

    def objects(self):
        with storage.opened(self.bucket) as (store, root):
            return store.cat(store.find(f"{root}/state"))


@pytest.fixture
def cluster(tmp_path, bucket):
    return Cluster(tmp_path, bucket)
