"""Edits and questions with the real language servers. Those that are named as arguments have to be installed."""

import json
import os
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from scratch import Call, Scratch


@dataclass
class Sample:
    """`library` defines `double`. `user` calls `double(2)`, and has an old error about `legacy`."""

    manifest: dict[str, str]
    library: tuple[str, str]
    user: tuple[str, str]


SAMPLES = {
    "pyright": Sample(
        {"pyproject.toml": ""},
        ("lib.py", "def double(x: int) -> int:\n    return x * 2\n"),
        ("app.py", "from lib import double\n\nprint('加倍', double(2))\nprint(legacy)\n"),
    ),
    "typescript-language-server": Sample(
        {"tsconfig.json": "{}"},
        ("lib.ts", "export function double(x: number) {\n  return x * 2;\n}\n"),
        ("app.ts", "import { double } from './lib';\n\nconsole.log('加倍', double(2));\nconsole.log(legacy);\n"),
    ),
    "gopls": Sample(
        {"go.mod": "module example.invalid/a\n\ngo 1.21\n"},
        ("lib.go", "package main\n\nfunc double(x int) int { return x * 2 }\n"),
        ("app.go", 'package main\n\nfunc main() { println("加倍", double(2)); println(legacy) }\n'),
    ),
    "rust-analyzer": Sample(
        {"Cargo.toml": '[package]\nname = "a"\nedition = "2021"\n'},
        ("src/util.rs", "pub fn double(x: i32) -> i32 {\n    x * 2\n}\n"),
        ("src/main.rs", 'mod util;\n\nfn main() { let _ = ("加倍", util::double(2)); legacy; }\n'),
    ),
}


def check(sample: Sample, scratch: Scratch) -> None:
    library, user = sample.library[0], sample.user[0]
    scratch.commit(sample.manifest | dict([sample.library, sample.user]))
    scratch.variables = {name: os.environ.get(name, str(Path.home() / folder)) for name, folder in [("RUSTUP_HOME", ".rustup"), ("CARGO_HOME", ".cargo")]}
    assert scratch.run("trust").returncode == 0
    ask: Call = ("lsp", {"operation": "definition", "path": user, "name": "double", "line": 3})
    calls: list[Call] = [
        ("edit_file", {"path": user, "oldText": "double(2)", "newText": "double(missing)"}),
        # The first answer waits for a slow start.
        ("lsp", {"operation": "symbols", "path": user}),
        ask,
        ("lsp", {"operation": "references", "path": library, "name": "double"}),
        ("lsp", {"operation": "symbols", "path": library}),
        ("lsp", {"operation": "symbols", "path": library, "name": "doubl"}),
        ("edit_file", {"path": user, "oldText": "double(missing)", "newText": "double(absent)"}),
        ask,
    ]
    _, _, definition, references, symbols, found, _, _ = scratch.results(calls, "--permission-mode=auto")
    for result in (definition, symbols, found):
        assert result.startswith(f"{library}:") and "double(x" in result, result
    assert f"{user}:3:" in references, references
    [log] = (scratch.root / "home").glob(".codeauto/projects/*/sessions/*.jsonl")
    records = [json.loads(line) for line in log.read_text().splitlines()]
    notes = [record["text"].splitlines()[1:] for record in records if record["type"] == "note" and "new errors" in record["text"]]
    assert len(notes) == 2 and all(len(note) == 1 and note[0].startswith(f"{user}:3: ") for note in notes), notes


for name in sys.argv[1:]:
    with tempfile.TemporaryDirectory() as folder:
        check(SAMPLES[name], Scratch(Path(folder).resolve()))
        print(f"ok  new errors, definitions, references and symbols with {name}")
