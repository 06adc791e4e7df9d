import re

import yaml

from tests.grafana.prometheus import FOLDER
from tests.support.data import REPOSITORY
from tests.support.programs import run_program

[GROUP] = yaml.safe_load((FOLDER / "alerts.yml").read_text())["groups"]
ALERTS = {rule["alert"]: rule for rule in GROUP["rules"] if "alert" in rule}


def load_suite():
    return yaml.safe_load((FOLDER / "alerts.test.yml").read_text())


def test_promtool_accepts_the_configuration_and_its_rule_tests_pass():
    suites = sorted(FOLDER.glob("*.test.yml"))

    assert "rules found" in run_program("promtool", "check", "config", FOLDER / "prometheus.yml")
    assert run_program("promtool", "test", "rules", *suites).count("SUCCESS") == len(suites) == 2


def test_every_alert_is_tested_both_quiet_and_firing():
    checks = [check for case in load_suite()["tests"] for check in case["alert_rule_test"]]

    assert {(check["alertname"], "exp_alerts" in check) for check in checks} == {
        (name, firing) for name in ALERTS for firing in (False, True)
    }


def test_the_same_faults_raise_no_alert_while_the_market_is_closed(tmp_path):
    suite = load_suite() | {"rule_files": [str(FOLDER / "alerts.yml")]}
    for case in suite["tests"]:
        case["input_series"][0] = {"series": "twtick_session_open", "values": "0x40"}
        for check in case["alert_rule_test"]:
            check["exp_alerts"] = []
    (tmp_path / "closed.yml").write_text(yaml.safe_dump(suite))

    assert "SUCCESS" in run_program("promtool", "test", "rules", tmp_path / "closed.yml")


def test_each_alert_links_to_its_own_runbook_entry():
    runbook = (REPOSITORY / "docs" / "runbook.md").read_text()

    assert re.findall(r"^### (\w+)$", runbook, re.MULTILINE) == list(ALERTS)
    for name, rule in ALERTS.items():
        assert rule["annotations"]["runbook_url"].endswith(f"/runbook.md#{name.lower()}")
