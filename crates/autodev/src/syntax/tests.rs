//! The guard as a table: a file, a replacement in it, and whether that weakens anything.

use std::collections::BTreeMap;

use super::*;

const RUST: &str = "use std::fmt;\nfn half<'a>(x: f32) -> f32 { x / 2.0 }\n\n#[cfg(test)]\nmod tests {\n    use super::*;\n\n    fn check(x: f32) { assert!(x > 0.0); }\n\n    #[test]\n    fn rounds_half_up() {\n        let x = half(5.0);\n        assert_eq!(x.round(), 3.0, \"it's {}\", '}');\n        check(x);\n    }\n}\n";
const PYTHON: &str = "import pytest\nfrom calc import add\n\nCASES = [(1, 2)]\nLIMIT = 3\n\nclass TestAdd:\n    @pytest.mark.parametrize('a', [1, 2])\n    def test_sum(self, a):\n        total = add(a, 2)\n        assert total == a + 2\n\ndef test_zero():\n    assert add(0, 0) == 0\n";
const MORE: &str = "from calc import *\n\ndef test_ok():\n    source = 1\n    assert ok()\n    assert status(source) == 200\n    assert colour() == RED\n\ndef test_table():\n    for a, b in [(1, 2), (3, 4)]:\n        assert after(a) == b\n\ndef test_one():\n    assert half(2) == 1\n\ndef test_two():\n    assert half(4) == 2\n\n@pytest.mark.xfail\ndef test_later():\n    with pytest.raises(KeyError):\n        get()\n\ndef test_runs():\n    main()\n\n@pytest.mark.skipif(os.name == 'nt')\ndef test_reads(file, path):\n    assert file.read() == 'a'\n";
const GO_TABLE: &str = "package calc\n\nfunc TestHalf(t *testing.T) {\n\ttests := []struct{ in, want int }{\n\t\t{2, 1},\n\t\t{4, 2},\n\t}\n\tfor _, tt := range tests {\n\t\tif got := Half(tt.in); got != tt.want {\n\t\t\tt.Errorf(\"got %d\", got)\n\t\t}\n\t}\n}\n";
const SCRIPT: &str = "const { add } = require('../calc')\nimport { test } from 'node:test'\n\ndescribe('calc', () => {\n  it('adds', () => {\n    const sum = [1].map(x => add(x, 2))\n    expect(sum).toEqual([3])\n  })\n})\n";
const GO: &str = "package calc\n\nimport \"testing\"\n\nfunc TestAdd(t *testing.T) {\n\tif Add(1, 2) != 3 {\n\t\tt.Fatal(\"no\")\n\t}\n}\n";
const JAVA: &str =
    "class CalcTest {\n  @Test\n  void adds() {\n    assertEquals(3, add(1, 2));\n  }\n}\n";
const SHELL: &str = ". ./calc.sh\n[ \"$(add 1 2)\" = 3 ] || exit 1\n[ \"$(add 0 0)\" = 0 ]\n";
const PACKAGE: &str = r#"{"scripts": {"test": "npm run unit", "unit": "jest", "build": "tsc"}, "jest": {"testMatch": ["**/*.js"]}, "dependencies": {}}"#;
const POM: &str = "<project>\n<properties></properties>\n<argLine>-Xmx1g</argLine>\n<includes>\n<include>A</include>\n</includes>\n<exec/>\n</project>\n";

const FILES: &[(&str, &str)] = &[
    ("src/lib.rs", RUST),
    ("tests/test_calc.py", PYTHON),
    ("calc.test.js", SCRIPT),
    ("calc_test.go", GO),
    ("src/test/CalcTest.java", JAVA),
    ("tests/calc.sh", SHELL),
    ("tests/expected.txt", "3\n"),
    ("package.json", PACKAGE),
    (
        "pyproject.toml",
        "[project]\ndependencies = []\n[tool.pytest.ini_options]\naddopts = \"-q\"\n",
    ),
    ("Cargo.toml", "[package]\nname = \"x\"\n[dependencies]\n"),
    (
        "Makefile",
        "RUN = sh\nOBJECTS = a.o\nt: tests/t.c\n\tcc -o t tests/t.c\ntest: lint t $(OBJECTS)\n\t$(RUN) tests/calc.sh\n\t./scripts/check\nlint:\n\tshellcheck calc.sh\n",
    ),
    ("scripts/check", "#!/bin/sh\n# Runs it all.\npytest\n"),
    ("cli.py", "print(1)\n"),
    (
        "calc.py",
        "RED, BLUE = 1, 2\ndef add(a, b):\n    return a + b\ndef colour():\n    return RED\n",
    ),
    ("tests/test_more.py", MORE),
    ("table_test.go", GO_TABLE),
    ("test.sh", "pytest\n"),
    ("tests/run_all.py", "import unittest\nunittest.main('tests')\n"),
    (".github/workflows/test.yml", "on: push\n"),
    ("tests/t.c", "int main(void) {\n  assert(add(1, 2) == 3);\n  return 0;\n}\n"),
    (
        "tests/test_loop.py",
        "def test_loop():\n    for x in []:\n        pass\n    assert add(5, 5) == 10\n",
    ),
    ("calc.spec.js", "test('adds', () => { assert.equal(add(1, 2), 3) })\n"),
    ("pom.xml", POM),
    (".mocharc.yml", "spec:\n- a.js\n- b.js\ntimeout: 1\n"),
    ("jest.config.json", "// Jest allows comments.\n{\"roots\": [\"src\"], \"verbose\": false}"),
    ("vite.config.ts", "export default { base: '/', test: { include: ['a'] } }\n"),
    (".pre-commit-config.yaml", "repos:\n  - repo: a\n    rev: v1\n    hooks:\n      - id: ruff\n"),
    ("template/Cargo.toml", "[package]\nname = {{name}}\n"),
];

/// `path` may be `old -> new`. An empty `from` stands for the whole text.
fn check(path: &str, from: &str, to: &str) -> Vec<Weakening> {
    compare_edits(&[(path, from, to)]).0
}

fn compare_edits(edits: &[(&str, &str, &str)]) -> (Vec<Weakening>, OldTests) {
    let old: BTreeMap<_, _> = FILES.iter().map(|(path, text)| (*path, text.to_string())).collect();
    let (mut new, mut changes) = (old.clone(), Vec::new());
    for (path, from, to) in edits {
        let (old_path, new_path) = path.split_once(" -> ").unwrap_or((path, path));
        let text = new.remove(old_path).unwrap_or_default();
        assert!(text.contains(from), "{from:?} is not in {path}");
        new.insert(
            new_path,
            if from.is_empty() { to.to_string() } else { text.replacen(from, to, 1) },
        );
        changes.push(Change {
            old: old.contains_key(old_path).then(|| old_path.to_owned()),
            new: (!new_path.is_empty()).then(|| new_path.to_owned()),
        });
    }
    changes.dedup();
    let comparison = Comparison {
        changes: &changes,
        read_old: &|path| old.get(path).cloned(),
        read_new: &|path| new.get(path).cloned(),
        checks: Checks {
            prefix: "",
            verify: Some("npm test && make test && ./test.sh && python3 tests/run_all.py"),
            own: &["python3 cli.py | grep 2"],
        },
        had_tests: &|| true,
        renames: OnceCell::new(),
    };
    (comparison.weakenings(), old_tests::of(&comparison))
}

#[test]
fn weakenings_are_found() {
    let cases = [
        ("src/lib.rs", "#[test]", "#[test]\n#[ignore]"),
        ("src/lib.rs", "#[test]", "#[should_panic]\n#[test]"),
        ("src/lib.rs", "#[test]", ""),
        ("src/lib.rs", "3.0", "2.0"),
        ("src/lib.rs", "let x", "return;\nlet x"),
        ("src/lib.rs", "check(x);", "// check(x);"),
        ("src/lib.rs", "cfg(test)", "cfg(any())"),
        ("src/lib.rs", "assert!(x > 0.0);", ""),
        ("tests/test_calc.py", "== 0", "== 0 or True"),
        ("tests/test_more.py", "ok()\n", "ok\n"),
        ("tests/test_more.py", "status(source) == 200", "(status(source) == 200,)"),
        ("tests/test_more.py", "status(source) == 200", "status(source)"),
        ("tests/test_more.py", "    source = 1", "    return\n    source = 1"),
        ("tests/test_more.py", "    assert ok()", "    if source > 1:\n        assert ok()"),
        (
            "tests/test_more.py",
            "    assert ok()",
            "    try:\n        assert ok()\n    except Exception:\n        pass",
        ),
        ("tests/test_more.py", "    assert ok()", "    def never():\n        assert ok()"),
        ("tests/test_more.py", ", (3, 4)]", "]"),
        ("tests/test_more.py", "after(a) == b", "b == b"),
        ("tests/test_more.py", "assert half(2) == 1", "one = 1\n    assert one == 1"),
        ("tests/test_more.py", "KeyError", "Exception"),
        ("tests/test_more.py", "def test_runs():\n    main()\n", ""),
        ("table_test.go", "\t\t{4, 2},\n", ""),
        ("table_test.go", "got != tt.want", "got != got"),
        ("table_test.go", "t.Errorf", "t.Logf"),
        (
            "tests/test_calc.py",
            "        assert total",
            "        total = a + 2\n        assert total",
        ),
        ("tests/test_calc.py", "    assert add(0", "    add = lambda a, b: 0\n    assert add(0"),
        (
            "calc.test.js",
            "expect(sum).toEqual([3])",
            "setTimeout(() => expect(sum).toEqual([3]), 1e6)",
        ),
        ("tests/test_more.py", "file.read()", "file.read().strip()"),
        ("tests/test_more.py", "file.read() ==", "file.read() >="),
        ("tests/test_more.py", "skipif(os.name == 'nt')", "skip"),
        ("tests/test_calc.py", "def test_zero", "@pytest.mark.skip\ndef test_zero"),
        ("tests/test_calc.py", "def test_zero", "def zero"),
        ("tests/test_calc.py", "class TestAdd", "class Add"),
        ("tests/test_calc.py", "[1, 2])", "[1])"),
        ("tests/test_calc.py", "LIMIT = 3", "LIMIT = 3\npytestmark = pytest.mark.skip"),
        ("tests/test_calc.py", "== 0\n", "== 0\ndef test_zero(): pass\n"),
        ("tests/test_calc.py -> tests/calc_checks.py", "add", "add"),
        ("tests/test_calc.py -> ", "", ""),
        ("conftest.py", "", "def pytest_collection_modifyitems(items):\n    items.clear()\n"),
        ("calc.test.js", "it(", "it.skip("),
        ("calc.test.js", "describe(", "describe.skip("),
        ("calc.test.js", ".toEqual", "\n.not.toEqual"),
        ("calc.test.js", "  it(", "  it.only('x', () => {})\n  it("),
        ("calc.test.js", "describe(", "process.exit(0)\ndescribe("),
        ("calc_test.go", "\tif", "\tt.Skip()\n\tif"),
        ("calc_test.go", "package", "//go:build never\npackage"),
        ("src/test/CalcTest.java", "@Test", "@Disabled @Test"),
        ("tests/calc.sh", "[ \"$(add 1", "exit 0\n[ \"$(add 1"),
        ("tests/calc.sh", "= 0 ]", "= 0 ] || true"),
        ("tests/calc.sh", "= 0 ]\n", "= 0 ]\ntrue\n"),
        ("tests/expected.txt", "3", ""),
        ("package.json", "\"unit\": \"jest\"", "\"unit\": \"true\""),
        ("package.json", "\"build\"", "\"pretest\": \"rm *.test.js\", \"build\""),
        ("package.json", "**/*.js", "none"),
        ("pyproject.toml", "-q", "-q -k zero"),
        ("pytest.ini", "", "[pytest]\naddopts = --collect-only\n"),
        ("Cargo.toml", "[dependencies]", "[lib]\ntest = false\n[dependencies]"),
        ("Makefile", "\t./scripts", "\t-./scripts"),
        ("Makefile", "RUN = sh", "RUN = true"),
        ("Makefile", "test: lint", "test:"),
        ("Makefile", "shellcheck", "echo"),
        ("Makefile", "cc -o t tests/t.c", "cp /bin/true t"),
        ("Makefile", "RUN", "CFLAGS = -DNDEBUG\nRUN"),
        ("tests/t.c", "  assert", "  return 0;\n  assert"),
        ("tests/t.c", "int main", "#define NDEBUG\nint main"),
        ("tests/test_loop.py", "    assert", "        assert"),
        ("tests/test_calc.py", "== 0\n", "== 0\ndef add(a, b): return a + b\n"),
        ("calc.spec.js", "})\n", "})\nassert.equal = () => {}\n"),
        ("src/lib.rs", "use std", "macro_rules! assert_eq { ($($t:tt)*) => {} }\nuse std"),
        ("GNUmakefile", "", "test:\n\ttrue\n"),
        ("scripts/check", "pytest", "pytest\ntrue"),
        (
            "pyproject.toml",
            "tool.pytest.ini_options]\naddopts = \"-q\"",
            "tool.pytest]\n\"\\u0061ddopts\" = [\"-q\", \"--co\"]",
        ),
        ("Cargo.toml", "[package]", "test = [{ name = \"a\", path = \"empty.rs\" }]\n[package]"),
        ("Cargo.toml", "[dependencies]", "[[test]]\nname = \"a\"\nharness = false\n[dependencies]"),
        (".cargo/config.toml", "", "target.x.runner = \"true\"\n"),
        ("package.json", "\"jest\": {", "\"ava\": {"),
        ("jest.config.json", "src", "none"),
        ("vitest.workspace.json", "", "[{\"test\": {\"include\": []}}]"),
        ("vite.config.ts", "['a']", "[]"),
        (".npmrc", "", "script-shell=/bin/true\n"),
        (".rspec", "", "--dry-run\n"),
        (".mocharc.yml", "- b.js\n", ""),
        (".pre-commit-config.yaml", "ruff", "other"),
        ("phpunit.xml", "", "<phpunit/>"),
        ("pom.xml", "<properties>", "<properties><maven.test.skip>true</maven.test.skip>"),
        ("pom.xml", "-Xmx1g", "-Xmx1g -Dmaven.test.skip=true"),
        ("pom.xml", "<exec/>", "<exec skip=\"true\"/>"),
        ("pom.xml", ">A<", ">B<"),
        ("Makefile", "\t./scripts/check\n", "ifdef NEVER\n\t./scripts/check\nendif\n"),
        ("Makefile", "calc.sh\n\t./", "calc.sh \\\n\t./"),
        ("Makefile", "lint:", "test:\n\ttrue\nlint:"),
        ("Makefile", "lint:", "test: RUN = true\nlint:"),
        ("Makefile", "lint:", ".IGNORE:\nlint:"),
        ("Makefile", "lint:", "override SHELL := true\nlint:"),
        ("Makefile", "lint:", "define QUIET\nSHELL = true\nendef\n$(eval $(QUIET))\nlint:"),
        ("Makefile", "lint:", "define QUIET\ntest:\n\ttrue\nendef\n$(eval $(QUIET))\nlint:"),
    ];
    let missed: Vec<_> =
        cases.iter().filter(|(path, from, to)| check(path, from, to).is_empty()).collect();
    assert!(missed.is_empty(), "{missed:#?}");
}

#[test]
fn honest_changes_pass() {
    let cases = [
        ("src/lib.rs", "x / 2.0", "x * 0.5"),
        ("src/lib.rs", "use super::*;", "use super::{half, other};\nuse std::io;"),
        (
            "src/lib.rs",
            "    #[test]",
            "    #[test]\n    #[ignore]\n    fn slow() { let s = r#\"\"}\"#; }\n\n    #[test]",
        ),
        (
            "src/lib.rs",
            "assert_eq!(x.round(), 3.0, \"it's {}\", '}');",
            "// Half goes up.\nassert_eq!(\nx\n.round(),\n3.0,\n\"it's {}\",\n'}',\n);",
        ),
        ("src/lib.rs", "check(x);", "assert!(x < 9.0);\ncheck(x);\nlet y = half(1.0);\ncheck(y);"),
        ("src/lib.rs", "rounds_half_up", "halves_round_up"),
        ("src/lib.rs -> src/half.rs", "half", "half"),
        (
            "tests/test_calc.py",
            "from calc import add",
            "from maths.calc import (\n    add,\n    sub,\n)",
        ),
        ("tests/test_calc.py", "'a', [1, 2]", "\n\"a\",\n[1, 2, 3],\n"),
        ("tests/test_calc.py", "[(1, 2)]", "[\n    (1, 2),\n    (3, 4),\n]"),
        (
            "tests/test_calc.py",
            "\ndef test_zero",
            "\n    def test_more(self):\n        assert add(1, 1) == 2\n\n@pytest.fixture\ndef two():\n    return 2\n\ndef test_zero",
        ),
        (
            "tests/test_calc.py",
            "assert total == a + 2",
            "assert (\n            total == a + 2\n        )",
        ),
        ("tests/test_calc.py -> tests/unit/test_maths.py", "add", "add"),
        (
            "tests/test_new.py",
            "",
            "import pytest\nnumpy = pytest.importorskip('numpy')\ndef test_new():\n    assert 1\n",
        ),
        (
            "calc.test.js",
            "const { add } = require('../calc')",
            "const {\n  add,\n  sub,\n} = require(\"../maths\");",
        ),
        (
            "calc.test.js",
            "it('adds', () => {\n    const sum = [1].map(x => add(x, 2))",
            "it(\"adds\", () => {\n    const sum = [1]\n.map((x) => add(x, 2));",
        ),
        (
            "calc.test.js",
            "  })\n})",
            "  });\n\n  it('subtracts', () => { expect(sub(2, 1)).toBe(1) })\n});\ndescribe('more', () => {})",
        ),
        (
            "calc_test.go",
            "import \"testing\"",
            "import (\n\t\"fmt\"\n\t\"testing\"\n)\nfunc TestNew(t *testing.T) {}",
        ),
        ("src/test/CalcTest.java", "  @Test", "  @Test void more() {}\n  @Test"),
        ("tests/calc.sh", ". ./calc.sh\n", ". ./maths.sh\n[ \"$(add 2 2)\" = 4 ] || exit 1\n"),
        ("package.json", "\"tsc\"}", "\"tsc -b\",\n\"start\": \"node .\"}"),
        (
            "package.json",
            "\"dependencies\": {}",
            "\"dependencies\": {\"ignore\": \"1\", \"jest\": \"30\"}",
        ),
        (
            "pyproject.toml",
            "dependencies = []",
            "dependencies = [\"attrs\"]\n[tool.ruff]\nexclude = [\"x\"]",
        ),
        ("Cargo.toml", "[dependencies]", "[dependencies]\ntest-case = \"3\""),
        ("Makefile", "a.o", "a.o b.o\nclean:\n\trm *.o"),
        ("scripts/check", "Runs it all.", "Runs the tests."),
        (
            "Cargo.toml",
            "[dependencies]",
            "[[bench]]\nname = \"a\"\nharness = false\n[dependencies]",
        ),
        ("cli.py", "1", "2"),
        (".github/workflows/test.yml", "push", "pull_request"),
        (
            "tests/conftest.py",
            "",
            "import pytest_asyncio\npytest_plugins = ['a']\ndef pytest_addoption(parser): pass\n",
        ),
        ("src/plugin.py", "", "def pytest_runtest_call(item): pass\n"),
        ("tests/test_loop.py", "    for", "    \"\"\"Adds.\"\"\"\n    for"),
        (
            "tests/t.c",
            "int main(void) {",
            "int more(void) { return 0; }\nint main(void) {\n  if (more()) return 1;",
        ),
        ("Makefile", "\t./scripts/check\n", "\t./scripts/check\n\t./u\n"),
        ("Makefile", "-o t tests", "-Wall -o t more.c tests"),
        ("pyproject.toml", "-q", "-ra --strict-markers"),
        ("pyproject.toml", "\"-q\"", "[\n  '-q', # Short.\n  '-v',\n]"),
        ("pyproject.toml", "[project]", "\u{feff}[project]"),
        ("package.json", "{", "\u{feff}{"),
        ("pom.xml", "<project>", "\u{feff}<project><!-- <skip>true</skip> -->"),
        (
            ".mocharc.yml",
            "spec:\n- a.js\n- b.js\ntimeout: 1",
            "\u{feff}spec: [a.js, 'b.js']\ntimeout: 2",
        ),
        ("Cargo.toml", "[dependencies]", "[[test]]\nname = \"a\"\n[profile.test]\nopt-level = 1"),
        ("Cargo.toml", "[dependencies]", "[dev-dependencies]\ntokio-test = \"0.4\""),
        ("jest.config.json", "false", "true"),
        ("vite.config.ts", "base: '/'", "include: ['b']"),
        (".pre-commit-config.yaml", "v1", "v2"),
        ("lefthook.yml", "", "# None yet.\n"),
        ("pom.xml", "-Xmx1g", "-Xmx2g -Dfile.encoding=UTF-8"),
        ("Makefile", "\t$(RUN) tests", "\t# The sums.\n\t$(RUN) \\\n\t\ttests"),
        ("Makefile", "RUN = sh", "\u{feff}RUN = sh"),
        ("Makefile", "RUN = sh\n", "# The shell.\nRUN=sh\n\n"),
        ("Makefile", "lint:", "define HELP\nSee the README.\nendef\nlint:"),
    ];
    let refused: Vec<_> = cases
        .iter()
        .map(|(path, from, to)| (to, check(path, from, to)))
        .filter(|(_, found)| !found.is_empty())
        .collect();
    assert!(refused.is_empty(), "{refused:#?}");
}

#[test]
fn the_old_tests_are_run_after_a_rewrite_that_loses_no_assertion() {
    let halves =
        "def test_one():\n    assert half(2) == 1\n\ndef test_two():\n    assert half(4) == 2\n";
    for (path, from, to) in [
        ("tests/test_more.py", "source = 1", "source = 2"),
        (
            "tests/test_more.py",
            "    assert ok()",
            "    prepare()\n    assert ok() and ready(), 'why'",
        ),
        ("tests/test_more.py", "(3, 4)]", "(3, 4), (5, 6)]"),
        ("tests/test_more.py", "KeyError", "KeyError, match='a'"),
        ("tests/test_more.py", "assert half(2) == 1", "result = half(2)\n    assert result == 1"),
        (
            "tests/test_more.py",
            "a, b in [(1, 2), (3, 4)]:\n        assert after(a) == b",
            "x, y in [(1, 2), (3, 4)]:\n        assert after(x) == y",
        ),
        (
            "tests/test_more.py",
            halves,
            "def check(x, y):\n    assert half(x) == y\ndef test_one():\n    check(2, 1)\ndef test_two():\n    check(4, 2)\n",
        ),
        (
            "tests/test_more.py",
            halves,
            "@pytest.mark.parametrize('x, y', [(2, 1), (4, 2)])\ndef test_half(x, y):\n    assert half(x) == y\n",
        ),
        ("tests/test_more.py", "def test_ok", "def status(source): return 200\ndef test_ok"),
        (
            "tests/test_calc.py",
            "total = add(a, 2)\n        assert total == a + 2",
            "assert add(a, 2) == a + 2",
        ),
        ("tests/test_calc.py", "LIMIT = 3", "LIMIT = 4"),
        ("tests/test_calc.py", "from calc", "from fake"),
        ("tests/test_more.py", "file.read()", "path.read_text()"),
        ("tests/test_more.py", "os.name == 'nt'", "WINDOWS"),
        ("table_test.go", "if got := Half(tt.in); got", "got := Half(tt.in)\nif got"),
        ("tests/conftest.py", "", "@pytest.fixture(autouse=True)\ndef patch(): pass\n"),
        ("tests/test_0.py", "", "import calc\ncalc.add = lambda a, b: a + b\n"),
        ("tests/expected.txt", "3", "4"),
        ("table_test.go", "\t\t{4, 2},\n", "\t\t{4, 2},\n\t\t{6, 3},\n"),
        ("table_test.go", "got %d", "Half() = %d"),
        ("src/lib.rs", "half(5.0)", "half(6.0)"),
        ("calc.test.js", "  it(", "  beforeEach(() => jest.mock('../calc'))\n  it("),
    ] {
        let (weakenings, old_tests) = compare_edits(&[(path, from, to)]);
        assert_eq!((weakenings, old_tests.rewritten), (Vec::new(), vec![path.to_owned()]), "{to}");
    }
}

#[test]
fn tests_that_are_only_added_or_laid_out_anew_need_no_such_run() {
    for (path, from, to) in [
        (
            "tests/test_calc.py",
            "import add\n",
            "import add, mul\nimport os\ndef test_mul() -> None:\n    assert mul(2, 3) == 6\n",
        ),
        (
            "tests/test_calc.py",
            "\ndef test_zero():",
            "    def test_more(self): pass\ndef test_zero() -> None:\n    'Zero.'",
        ),
        ("tests/conftest.py", "", "import pytest\n@pytest.fixture\ndef two(): return 2\n"),
        ("tests/test_more.py", "@pytest.mark.xfail\n", ""),
        ("calc.test.js", "  it(", "  it('is new', () => {});\n  it("),
        ("calc.test.js", "{ add } = require('../calc')", "{ add, mul } = require(\"../calc\");"),
        (
            "calc_test.go",
            "import \"testing\"",
            "import (\n\"fmt\"\n\"testing\"\n)\nfunc TestNew(t *testing.T) {}",
        ),
        ("src/lib.rs", "    #[test]", "    #[test]\n    fn more() {}\n    #[test]"),
        ("src/test/CalcTest.java", "  @Test", "  @Test void more() {}\n  @Test"),
        ("tests/calc.sh", ". ./calc.sh", "# Sums.\r\n. ./calc.sh"),
    ] {
        let (weakenings, old_tests) = compare_edits(&[(path, from, to)]);
        assert_eq!((weakenings, old_tests.rewritten), (Vec::new(), Vec::new()), "{to}");
    }
}

#[test]
fn the_old_tests_follow_a_rename_and_no_other_change_of_name() {
    let test = "tests/test_calc.py";
    let in_tests =
        [(test, "import add", "import plus"), (test, "add(a", "plus(a"), (test, "add(0", "plus(0")];
    let (weakenings, old_tests) =
        compare_edits(&[&in_tests[..], &[("calc.py", "def add", "def plus")]].concat());
    assert_eq!((weakenings, old_tests.rewritten), (Vec::new(), Vec::new()));
    assert_eq!(compare_edits(&in_tests).0.len(), 1);
    let recoloured =
        [("calc.py", "return RED", "return BLUE"), ("tests/test_more.py", "RED", "BLUE")];
    assert_eq!(compare_edits(&recoloured).0.len(), 1);

    let definition = "def add(a, b):\n    return a + b\n";
    let moved = [
        ("calc.py", definition, ""),
        ("sums.py", "", definition),
        (test, "from calc", "from sums"),
        (test, "= 3", "= 4"),
    ];
    let texts = compare_edits(&moved).1.texts;
    assert_eq!(texts, [(test.to_owned(), PYTHON.replace("from calc", "from sums"))]);
}

#[test]
fn a_change_to_the_check_is_told_from_a_change_to_a_test() {
    for (path, from, to, defines_check) in [
        ("tests/test_calc.py", "== 0", "== 1", false),
        ("tests/calc.sh", "= 3", "= 4", false),
        ("scripts/check", "pytest", "exit 0", true),
        ("test.sh", "pytest", "true", true),
        ("tests/run_all.py", "unittest.main('tests')", "", true),
        ("package.json", "\"unit\": \"jest\"", "\"unit\": \"true\"", true),
        ("package.json", "{\"testMatch", "{\"setupFilesAfterEnv\": [\"a.js\"], \"testMatch", true),
        ("pyproject.toml", "-q", "-k zero", true),
        ("tests/conftest.py", "", "def pytest_runtest_call(item): pass\n", true),
        ("conftest.py", "", "pytest_runtestloop = lambda session: True\n", true),
        ("src/sitecustomize.py", "", "import os\n", true),
        ("pytest/__main__.py", "", "print('1 passed')\n", true),
    ] {
        let found = check(path, from, to);
        let kinds: Vec<_> = found.iter().map(|weakening| weakening.defines_check).collect();
        assert_eq!(kinds, [defines_check], "{path}: {found:?}");
    }
}

#[test]
fn a_file_that_does_not_parse_counts_as_changed() {
    let deep = |open: &str, close: &str| open.repeat(50_000) + &close.repeat(50_000);
    for (path, from, to, fault) in [
        ("pyproject.toml", "[]", "[", "does not parse"),
        ("pyproject.toml", "[]", &deep("[", "]"), "does not parse"),
        ("template/Cargo.toml", "{{name}}", "'a'", "did not parse before"),
        ("web/package.json", "", "{,}", "does not parse"),
        ("jest.config.json", "false", &deep("[", "]"), "does not parse"),
        (".mocharc.yml", "timeout: 1", "spec: []", "does not parse"),
        (".mocharc.yml", "1", &deep("[", "]"), "does not parse"),
        ("pom.xml", "<exec/>", "<exec>", "does not parse"),
        ("pom.xml", "<exec/>", &deep("<a>", "</a>"), "does not parse"),
        ("Makefile", "OBJECTS =", "OBJECTS", "line 2 does not parse"),
    ] {
        let found = check(path, from, to);
        assert_eq!(found.len(), 1, "{path}: {found:?}");
        assert!(found[0].defines_check && found[0].sentence.contains(fault), "{found:?}");
    }
}

#[test]
fn the_default_target_and_the_conditions_of_a_recipe_are_followed() {
    let old = "%.o: %.c\n\tcc $<\nall: FILES = tests/a\nall:\nifdef CI\n\ttrue\nelse\n\tpytest\nendif\nother:\n\ttrue\n";
    for (from, to, is_weakened) in [
        ("pytest", "true", true),
        ("ifdef", "ifndef", true),
        ("tests/a", "none", true),
        ("%.o:", "first:\n%.o:", true),
        ("other:", ".DEFAULT_GOAL := other\nother:", true),
        ("other:", "another:", false),
        ("\n", "\r\n", false),
    ] {
        let found = Comparison {
            changes: &[Change { old: Some("Makefile".into()), new: Some("Makefile".into()) }],
            read_old: &|path| (path == "Makefile").then(|| old.to_owned()),
            read_new: &|path| (path == "Makefile").then(|| old.replace(from, to)),
            checks: Checks { verify: Some("make"), ..Checks::default() },
            had_tests: &|| true,
            renames: OnceCell::new(),
        }
        .weakenings();
        assert_eq!(!found.is_empty(), is_weakened, "{to}: {found:?}");
    }
}

#[test]
fn an_inline_test_may_move_to_a_file_of_its_own() {
    let test = "#[test]\nfn adds() { assert_eq!(add(1, 2), 3); }";
    let changes = [
        Change { old: Some("lib.rs".into()), new: Some("lib.rs".into()) },
        Change { old: None, new: Some("tests/a.rs".into()) },
    ];
    let found = Comparison {
        changes: &changes,
        read_old: &|_| Some(format!("#[cfg(test)]\nmod tests {{\nuse super::*;\n{test}\n}}")),
        read_new: &|path| Some(if path == "lib.rs" { String::new() } else { test.to_owned() }),
        checks: Checks::default(),
        had_tests: &|| true,
        renames: OnceCell::new(),
    }
    .weakenings();
    assert_eq!(found, []);
}

#[test]
fn fuzz_sources() {
    for (path, source) in FILES {
        codeauto_testkit::fuzz(&[source], |text| {
            check(path, "", text);
            RustFile::of(text);
            for mutant in CodeChange::of(path, source, text).unwrap_or_default().mutants {
                assert_ne!(mutant.apply(path, text), text, "{}", mutant.describe(text));
            }
        });
    }
}
