import sys
from importlib import metadata

import grimp

from recfunnel.serving import packaging

COME_WITH_THE_BENTO = {"recfunnel", "bentoml", "llvmlite", "pydantic_core"}


def test_the_requirements_cover_all_that_the_service_can_import():
    graph = grimp.build_graph("recfunnel", include_external_packages=True, cache_dir=None)
    entries = ["recfunnel.serving.service", "recfunnel.serving.batch"]
    modules = {module.partition(".")[0] for entry in entries for module in graph.find_upstream_modules(entry)}
    outside = modules - sys.stdlib_module_names - COME_WITH_THE_BENTO
    providers = metadata.packages_distributions()

    assert "torch" in outside
    required = {requirement.partition("==")[0] for requirement in packaging.requirements(*packaging.SERVICE_LIBRARIES)}
    assert {
        module
        for module in outside
        if required.isdisjoint(name.lower().replace("_", "-") for name in providers[module])
    } == set()
