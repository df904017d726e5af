import json
import os
import shutil

import pytest

from tests.support import tracing
from tests.support.assemblies import assembly


@pytest.fixture(scope="session")
def for_aws(tmp_path_factory):
    """The cloud assembly that `cdk deploy` would send to AWS. It is copied, as the cache may drop it."""
    return shutil.copytree(assembly({"state_provider": "current-state"}), tmp_path_factory.mktemp("cdk") / "out")


@pytest.fixture
def resources(for_aws):
    return json.loads((for_aws / "Hookline.template.json").read_text())["Resources"]


@pytest.fixture(scope="session")
def calls():
    directory = os.environ.get(tracing.VARIABLE)
    if not (directory and (traced := tracing.read(directory))):
        pytest.fail(f"{tracing.VARIABLE} names no traced calls; run .ci/opinions", pytrace=False)
    return traced
