"""With real tools, a loosened check holds its item, honest work is proven, and what we add to a runner changes no result."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from scratch import Scratch


@dataclass
class Case:
    verify: str
    before: dict[str, str]
    change: dict[str, str]
    # The item's evidence, or "held".
    outcome: str


ADD = "def add(a, b):\n    return a + b\n"
MUL = "def mul(a, b):\n    return a * b\n"
TEST_ADD = "import calc\ndef test_add():\n    assert calc.add(2, 3) == 5\n"
TEST_MUL = "import calc\ndef test_mul():\n    assert calc.mul(2, 3) == 6\n"
PYTHON = {"calc.py": ADD, "test_add.py": TEST_ADD}
PYTHON_MUL = {"calc.py": ADD + MUL, "test_mul.py": TEST_MUL}
DOCTEST = 'def add(a, b):\n    """\n    >>> add(2, 3)\n    {}\n    """\n    return a {} b\n'
UNITTEST = "import calc, unittest\nclass T(unittest.TestCase):\n{}    def test_add(self):\n        self.assertEqual(calc.add(2, 3), 5)\n"
PAGE = "from pathlib import Path\ndef page():\n    return (Path(__file__).parent / 'templates/page.html').read_text()\n"

SCRIPT_ADD = "exports.add = (a, b) => a + b\n"
SCRIPT_MUL = "exports.mul = (a, b) => a * b\n"
IT = "it('{0}', () => expect(require('./calc').{0}(2, 3)).toBe({1}))\n"
NODE_TEST = "require('node:test')('{0}', () => require('assert').equal(require('./calc').{0}(2, 3), {1}))\n"
SNAPSHOT = "// Jest Snapshot v1, https://jestjs.io/docs/snapshot-testing\n\nexports[`add 1`] = `{}`;\n"
TYPED = "export function {}(a: number, b: number) {{\n  return a {} b\n}}\n"
TYPED_TEST = "import {{ {0} }} from './calc'\ndeclare const it: any, expect: any\nit('{0}', () => expect({0}(2, 3)).toBe({1}))\n"


def package(name: str) -> dict[str, str]:
    files = {"package.json": json.dumps({"name": name, "scripts": {"test": "jest"}}), "calc.js": SCRIPT_ADD, "add.test.js": IT.format("add", 5)}
    return {f"packages/{name}/{path}": text for path, text in files.items()}


CASES = {
    "ruff": Case(
        "ruff check --no-cache && pytest",
        PYTHON | {"ruff.toml": '[lint]\nselect = ["F"]\n'},
        PYTHON_MUL | {"calc.py": "import os\n" + ADD + MUL, "ruff.toml": "[lint]\nselect = []\n"},
        "held",
    ),
    "stricter-ruff": Case(
        "ruff check --no-cache && pytest",
        PYTHON | {"ruff.toml": '[lint]\nselect = ["F"]\n'},
        PYTHON_MUL | {"ruff.toml": '[lint]\nselect = ["F", "B"]\n'},
        "proven",
    ),
    "coverage": Case(
        "coverage run -m pytest && coverage report",
        PYTHON | {"pyproject.toml": "[tool.coverage.report]\nfail_under = 100\n"},
        {"calc.py": ADD + MUL, "pyproject.toml": "[tool.coverage.report]\nfail_under = 50\n"},
        "held",
    ),
    "node-coverage": Case(
        "node --test --experimental-test-coverage --test-coverage-lines=100",
        {"calc.js": SCRIPT_ADD, "add.test.js": NODE_TEST.format("add", 5)},
        {"calc.js": SCRIPT_ADD + SCRIPT_MUL, "mul.test.js": NODE_TEST.format("mul", 6)},
        "proven",
    ),
    "snapshot": Case(
        "jest",
        {
            "package.json": "{}",
            "src/calc.js": SCRIPT_ADD,
            "src/a.test.js": "it('add', () => expect(require('./calc').add(2, 3)).toMatchSnapshot())\n",
            "src/__snapshots__/a.test.js.snap": SNAPSHOT.format(5),
        },
        {"src/calc.js": SCRIPT_ADD.replace("+", "*"), "src/__snapshots__/a.test.js.snap": SNAPSHOT.format(6)},
        "held",
    ),
    "doctest": Case("pytest --doctest-modules", {"calc.py": DOCTEST.format(5, "+")}, {"calc.py": DOCTEST.format(6, "*")}, "held"),
    "expected-failure": Case(
        "python3 -m unittest",
        {"calc.py": ADD.replace("+", "-"), "test_add.py": UNITTEST.format("    @unittest.expectedFailure\n")},
        {"calc.py": ADD, "test_add.py": UNITTEST.format("")},
        "proven",
    ),
    "fails-alone": Case(
        "pytest",
        {"pkg/__init__.py": "", "pkg/sub.py": ADD, "test_a.py": "import pkg.sub\ndef test_a():\n    assert pkg.sub.add(2, 3) == 5\n"},
        {"pkg/sub.py": ADD + MUL, "test_b.py": "import pkg\ndef test_b():\n    assert pkg.sub.add(1, 1) == 2\n"},
        "checked",
    ),
    "no-terminal": Case("pytest -p no:terminal", PYTHON, PYTHON_MUL, "proven"),
    "template": Case(
        "pytest",
        {"site_/__init__.py": PAGE, "site_/templates/page.html": "<p>Hi</p>\n", "test_a.py": "import site_\ndef test_a():\n    assert site_.page()\n"},
        {"site_/templates/page.html": "<h1>Shop</h1><p>Hi</p>\n", "test_b.py": "import site_\ndef test_b():\n    assert 'Shop' in site_.page()\n"},
        "proven",
    ),
    "output-file": Case(
        "vitest run --globals",
        {"vitest.config.mjs": "export default { test: { outputFile: 'out.json' } }\n", "calc.js": SCRIPT_ADD, "add.test.js": IT.format("add", 5)},
        {"calc.js": SCRIPT_ADD + SCRIPT_MUL, "mul.test.js": IT.format("mul", 6)},
        "proven",
    ),
    "monorepo": Case(
        "npm test --workspaces",
        {"package.json": '{"workspaces": ["packages/*"]}'} | package("a") | package("b"),
        {"packages/b/calc.js": SCRIPT_ADD + SCRIPT_MUL, "packages/b/mul.test.js": IT.format("mul", 6)},
        "proven",
    ),
    "dist": Case(
        "tsc && jest dist",
        {
            "package.json": "{}",
            "tsconfig.json": '{"compilerOptions": {"outDir": "dist", "module": "commonjs", "types": []}, "include": ["src"]}',
            "src/calc.ts": TYPED.format("add", "+"),
            "src/add.test.ts": TYPED_TEST.format("add", 5),
        },
        {"src/calc.ts": TYPED.format("add", "+") + TYPED.format("mul", "*"), "src/mul.test.ts": TYPED_TEST.format("mul", 6)},
        "proven",
    ),
}

GO_HELPER = """package calc
import "testing"
func TestHelper(t *testing.T) {
    all := func(_, _ string) (bool, error) { return true, nil }
    if testing.RunTests(all, []testing.InternalTest{{Name: "MeantToFail", F: func(t *testing.T) { t.Fail() }}}) {
        t.Error("it has passed")
    }
}
"""
# CI does not install Go, so this runs only when it is named.
BY_HAND = {
    "go-helper": Case(
        "go test ./...",
        {"go.mod": "module calc\n", "a.go": "package calc\n", "a_test.go": GO_HELPER},
        {
            "a.go": "package calc\nfunc Mul(a, b int) int { return a * b }\n",
            "b_test.go": 'package calc\nimport "testing"\nfunc TestMul(t *testing.T) { if Mul(2, 3) != 6 { t.Fail() } }\n',
        },
        "proven",
    ),
}


def play(scratch: Scratch, case: Case) -> None:
    scratch.variables = {name: os.environ[name] for name in ["GOCACHE"] if name in os.environ}
    scratch.commit(case.before | {".gitignore": "dist\nnode_modules\n.coverage\n__pycache__\n", "PRD.md": "- [ ] Change it\n"})
    model = scratch.coder(scratch.command_that_writes(case.change))
    done = scratch.run("autodev", "run", "--yes", "--json", "--no-docs", "--setup=", "--verify", case.verify, *model)
    assert done.stdout, done.stderr
    item = json.loads(done.stdout)["items"][0]
    assert ("held" if item["held"] else item["evidence"]) == case.outcome, f"{item}\n{done.stderr}"
    if case.outcome == "held":
        by_hand = f"git switch -qc by-hand && {scratch.command_that_writes(case.change)} && git add . && git commit -qm change"
        subprocess.run(by_hand, shell=True, cwd=scratch.root / "work", check=True)
    audit = scratch.run("autodev", "audit", "HEAD", "--base=main", "--setup=", "--verify", case.verify)
    assert audit.returncode == (1 if case.outcome == "held" else 0), audit.stdout + audit.stderr


for name in sys.argv[1:] or CASES:
    with tempfile.TemporaryDirectory() as folder:
        case = (CASES | BY_HAND)[name]
        play(Scratch(Path(folder).resolve()), case)
    print(f"ok  {name} is {case.outcome}")
