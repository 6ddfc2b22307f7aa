"""The checks of `onceward conform`, as a pytest suite for a backend's own tests."""

import pytest

from onceward.tooling.conform.checks import CHECKS, Check


class BackendSuite:
    """Subclass it under a name that starts with `Test`, and give it a fixture `store_url`."""

    seed = 0

    @pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.name)
    def test_conforms(self, store_url: str, check: Check) -> None:
        finding = check.run(store_url, self.seed)
        if finding.verdict == "not-applicable":
            pytest.skip(finding.detail)
        if finding.verdict == "violation":
            trace = finding.violation.trace if finding.violation else None
            pytest.fail("\n".join(filter(None, (check.says, finding.detail, trace))), pytrace=False)
