import re
import sys
from importlib import metadata

from recfunnel.serving import packaging

COME_WITH_THE_BENTO = {"recfunnel", "bentoml", "pydantic_core", "typing_extensions"}


def test_the_requirements_cover_all_that_the_service_can_import():
    sources = [path for name in ("components", "serving") for path in (packaging.PACKAGE / name).rglob("*.py")]
    text = "\n".join(path.read_text() for path in sources)
    modules = set(re.findall(r"^\s*(?:import|from(?= [\w.]+ import)) (\w+)", text, re.MULTILINE))
    outside = modules - sys.stdlib_module_names - COME_WITH_THE_BENTO
    providers = metadata.packages_distributions()

    assert "torch" in outside
    required = {requirement.partition("==")[0] for requirement in packaging.requirements(*packaging.SERVICE_LIBRARIES)}
    assert {
        module
        for module in outside
        if required.isdisjoint(name.lower().replace("_", "-") for name in providers[module])
    } == set()
