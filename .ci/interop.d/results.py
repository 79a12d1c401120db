"""Each real test runner names its tests and their messages, and proves a change, with its command as it is."""

import json
import os
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from scratch import Scratch


@dataclass
class Runner:
    verify: str
    code: str
    tests: str
    # With NAME, and with OPERATOR for the code and EXPECTED for the tests.
    function: str
    test: str
    # The name of the test for `mul`.
    name: str
    files: dict[str, str] = field(default_factory=dict)
    flags: list[str] = field(default_factory=list)
    ending: str = ""

    def version(self, operator: str | None) -> dict[str, str]:
        """With `add`, and with a `mul` that uses `operator`."""
        cases = [("add", "+", "5"), *([("mul", operator, "6")] if operator else [])]
        code = "".join(self.function.replace("NAME", name).replace("OPERATOR", sign) for name, sign, _ in cases)
        tests = "".join(self.test.replace("NAME", name).replace("EXPECTED", value) for name, _, value in cases)
        return {path: self.files.get(path, "") + text + self.ending for path, text in [(self.code, code), (self.tests, tests)]}


PYTHON = "def NAME(a, b):\n    return a OPERATOR b\n"
SCRIPT = "exports.NAME = (a, b) => a OPERATOR b\n"
IT = "describe('calc', () => { it('NAME', () => require('assert').equal(require('./calc').NAME(2, 3), EXPECTED)) })\n"
NODE_TEST = {"a.test.js": "const { describe, it } = require('node:test');\n"}
# A test that parses the process's arguments must find none of ours.
JEST = {"package.json": "{}", "a.test.js": "it('has no arguments', () => expect(process.argv.slice(2)).toEqual([]));\n"}
UNITTEST = "    def test_NAME(self):\n        self.assertEqual(calc.NAME(2, 3), EXPECTED)\n"
CASE = {"test_a.py": "import calc, unittest\nclass T(unittest.TestCase):\n"}
CARGO = {"Cargo.toml": '[package]\nname = "calc"\nedition = "2021"\n[workspace]\n'}
RUST = ("src/lib.rs", "tests/a.rs", "pub fn NAME(a: u8, b: u8) -> u8 { a OPERATOR b }\n", "#[test]\nfn NAME() { assert_eq!(calc::NAME(2, 3), EXPECTED); }\n")
GO = {"go.mod": "module calc\n", "a.go": "package calc\n", "a_test.go": 'package calc\nimport "testing"\n'}
GO_TEST = 'func Test_NAME(t *testing.T) { if n := NAME(2, 3); n != EXPECTED { t.Error("got", n) } }\n'
JAVA = ("src/main/java/Calc.java", "src/test/java/CalcTest.java", "static int NAME(int a, int b) { return a OPERATOR b; }\n")
JUNIT = "@org.junit.Test public void NAME() { org.junit.Assert.assertEquals(EXPECTED, Calc.NAME(2, 3)); }\n"
CLASSES = {JAVA[0]: "class Calc {\n", JAVA[1]: "public class CalcTest {\n"}
# These are the versions of Debian 12.
POM = """<project><modelVersion>4.0.0</modelVersion><groupId>a</groupId><artifactId>a</artifactId><version>1</version>
<properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target></properties>
<dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency></dependencies>
<build><plugins><plugin><artifactId>maven-compiler-plugin</artifactId><version>3.10.1</version></plugin>
<plugin><artifactId>maven-resources-plugin</artifactId><version>3.3.0</version></plugin>
<plugin><artifactId>maven-surefire-plugin</artifactId><version>2.22.3</version></plugin></plugins></build></project>"""
GRADLE = "plugins { id 'java' }\ndependencies { testImplementation files(System.getenv('JUNIT_JARS').split(':')) }\n"

RUNNERS = {
    "pytest": Runner("pytest", "calc.py", "test_a.py", PYTHON, UNITTEST, "test_a.py::T::test_mul", CASE),
    "unittest": Runner("python3 -m unittest", "calc.py", "test_a.py", PYTHON, UNITTEST, "test_a.py::T::test_mul", CASE),
    "junit-xml": Runner(
        "pytest --junitxml=build/r.xml > /dev/null", "calc.py", "test_a.py", PYTHON, UNITTEST, "test_a.T::test_mul", CASE, ["--test-report=build/*.xml"]
    ),
    "jest": Runner("jest", "calc.js", "a.test.js", SCRIPT, IT, "a.test.js::calc::mul", JEST),
    "vitest": Runner("vitest run --globals", "calc.js", "a.test.js", SCRIPT, IT, "a.test.js::calc::mul"),
    "mocha": Runner("mocha --reporter dot a.test.js", "calc.js", "a.test.js", SCRIPT, IT, "a.test.js::calc::mul"),
    "node-tap": Runner("node --test --test-reporter=tap", "calc.js", "a.test.js", SCRIPT, IT, "calc::mul", NODE_TEST),
    "node-spec": Runner("node --test --test-reporter=spec", "calc.js", "a.test.js", SCRIPT, IT, "calc::mul", NODE_TEST),
    "cargo": Runner("cargo test --offline", *RUST, "a::mul", CARGO),
}
# These need programs that CI does not install, so they run only when they are named.
BY_HAND = {
    "nextest": Runner("cargo nextest run --offline", *RUST, "calc::a::mul", CARGO),
    "go": Runner("go test ./...", "a.go", "a_test.go", "func NAME(a, b int) int { return a OPERATOR b }\n", GO_TEST, "calc::Test_mul", GO),
    "maven": Runner("mvn -q -o -Dmaven.repo.local=/usr/share/maven-repo test", *JAVA, JUNIT, "CalcTest::mul", CLASSES | {"pom.xml": POM}, ending="}\n"),
    "gradle": Runner("gradle --no-daemon --offline test", *JAVA, JUNIT, "CalcTest::mul", CLASSES | {"build.gradle": GRADLE}, ending="}\n"),
}
KEPT = ["CARGO_HOME", "RUSTUP_HOME", "GOCACHE", "JAVA_HOME", "JUNIT_JARS", "GRADLE_USER_HOME"]


def play(runner: Runner, operator: str) -> dict[str, object]:
    """The report's row for a model that adds `mul` with this operator, and a test for it."""
    with tempfile.TemporaryDirectory() as folder:
        scratch = Scratch(Path(folder).resolve())
        homes = {"CARGO_HOME": str(Path.home() / ".cargo"), "RUSTUP_HOME": str(Path.home() / ".rustup")}
        scratch.variables = homes | {name: os.environ[name] for name in KEPT if name in os.environ}
        first = runner.files | runner.version(None) | {".gitignore": "target\nbuild\n.gradle\nnode_modules\nCargo.lock\n", "PRD.md": "- [ ] mul\n"}
        scratch.commit(first)
        model = scratch.coder(scratch.command_that_writes(runner.version(operator)))
        mode = ["--permission-mode=bypass"] if runner in BY_HAND.values() else []
        done = scratch.run("autodev", "run", "--yes", "--json", "--no-docs", "--verify", runner.verify, *runner.flags, *mode, *model)
        report = json.loads(done.stdout)
        assert report["names_tests"], done.stderr
        row: dict[str, object] = report["items"][0]
        return row


for name in sys.argv[1:] or RUNNERS:
    runner = (RUNNERS | BY_HAND)[name]
    right, wrong = play(runner, "*"), str(play(runner, "+")["remarks"])
    assert (right["evidence"], right["proving_test"]) == ("proven", runner.name), right
    # The name stands in the list of failing tests, and again above its message.
    assert f"Failing tests: {runner.name}\\n{runner.name}\\n" in wrong, wrong
    print(f"ok  {runner.verify} names its tests")
