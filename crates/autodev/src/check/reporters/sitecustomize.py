"""Python loads this into every process of a check.

It makes unittest write its results to the folder in CODEAUTO_RESULTS, in jest's JSON.
"""

from __future__ import annotations

import os
import sys

# To import typing would slow down every process.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def write_report(folder: str, tests: list[Any], result: Any) -> None:
    import json

    outcomes = {test.id(): ("skipped", "") for test, _ in result.skipped + result.expectedFailures}
    for test, trace in result.failures + result.errors:
        outcomes[getattr(test, "test_case", test).id()] = ("failed", trace)
    files = []
    for test in tests:
        module = type(test).__module__
        # unittest makes up a test of its own for a module that it cannot import.
        if module != "unittest.loader":
            status, trace = outcomes.get(test.id(), ("passed", ""))
            titles = test.id().replace(module + ".", "", 1).split(".")
            entry = {"title": titles.pop(), "ancestorTitles": titles, "status": status, "failureMessages": [trace]}
            files.append({"name": getattr(sys.modules.get(module), "__file__", module), "assertionResults": [entry]})
    with open(os.path.join(folder, f"python-{os.getpid()}.json"), "w") as report:
        json.dump({"testResults": files}, report)


def follow(runner: Any) -> None:
    run, start_test = runner.TextTestRunner.run, runner.TextTestResult.startTest

    def start_and_note(self: Any, test: Any) -> None:
        vars(self).setdefault("codeauto_tests", []).append(test)
        start_test(self, test)

    def run_and_report(self: Any, suite: Any) -> Any:
        # A runner that the tests themselves start is not the check's, so it must not report.
        folder = os.environ.pop("CODEAUTO_RESULTS", None)
        result = run(self, suite)
        if folder and "PYTEST_CURRENT_TEST" not in os.environ:
            write_report(folder, getattr(result, "codeauto_tests", []), result)
        return result

    runner.TextTestRunner.run, runner.TextTestResult.startTest = run_and_report, start_and_note


class Finder:
    """Finds no module. It waits until unittest has its runner, which `unittest.main` is the next to import."""

    def find_spec(self, name: str, *_: object) -> None:
        if name == "unittest.main":
            import unittest.runner

            follow(unittest.runner)


def load_hidden_module() -> None:
    """Runs the `sitecustomize` that this one stands in front of, if there is one."""
    here = os.path.dirname(__file__)
    sys.path[:] = [folder for folder in sys.path if folder != here]
    ours = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ModuleNotFoundError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, ours)


sys.meta_path.insert(0, Finder())
load_hidden_module()
