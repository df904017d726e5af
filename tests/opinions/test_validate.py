"""The template before AWS's own validator, `cloudformation-validate`."""

import json

from cloudformation_validate import CompositeEngine

from tests.support import platform

NEEDLESS_DEPENDS_ON = "W3005"
"""CDK adds a `DependsOn` for a role that the resource also names."""


def findings(path):
    found = CompositeEngine().validate_template(str(path)).diagnostics
    return [each.message for each in found if each.severity.name != "INFO" and each.rule_id != NEEDLESS_DEPENDS_ON]


def test_it_has_no_error_or_warning(for_aws):
    assert findings(for_aws / "Hookline.template.json") == []


def test_nor_has_it_with_a_platform_teams_settings(tmp_path):
    assert findings(platform.all_on(tmp_path).path) == []


def test_a_function_with_too_little_memory_would_be_found(for_aws, tmp_path):
    template = json.loads((for_aws / "Hookline.template.json").read_text())
    function = next(each for each in template["Resources"].values() if each["Type"] == "AWS::Lambda::Function")
    function["Properties"]["MemorySize"] = 64
    (tmp_path / "template.json").write_text(json.dumps(template))
    assert findings(tmp_path / "template.json")
