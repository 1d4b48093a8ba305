import pytest

from recfunnel import UserError
from recfunnel.api.opening import open_registry
from recfunnel.flows import pruning
from recfunnel.flows.gates import overrides
from recfunnel.serving import packaging
from recfunnel.serving.lineup import CHALLENGER, NAME
from tests.flows.helpers import add_version


def test_old_files_go_but_never_the_champions_the_challengers_or_the_rollback_targets(project_copy):
    project_copy.config.write_text(project_copy.config.read_text() + "[schedules]\nkeep_versions = 1\n")
    registry = open_registry(project_copy.config)
    first = registry.get()
    folders = {
        each.number: registry.original_folder(each) for each in (first, *(add_version(registry) for _ in range(5)))
    }
    (download := registry.project.folder("downloads") / first.run_id).mkdir()
    overrides.promote(registry, 2)
    overrides.promote(registry, 3)
    registry.client.set_registered_model_alias(NAME, CHALLENGER, "4")

    for _ in range(2):
        pruning.prune(registry)
    assert [number for number, folder in folders.items() if folder.exists()] == [2, 3, 4, 6]
    assert not packaging.is_built(first.bento, registry.project.bentoml_home)
    assert not download.exists()
    assert [each.version for each in registry.decisions()] == [1, 2, 3]
    assert registry.find(first.fingerprint) is None
    with pytest.raises(UserError, match="pruned"):
        overrides.promote(registry, 1)
