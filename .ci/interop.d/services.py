"""Four workers, each with a real PostgreSQL and a web server of its own at the same two ports."""

import json
import os
import tempfile
from pathlib import Path

from scratch import Scratch, write

# PostgreSQL refuses to run as root.
AS_USER = "unshare -U " if os.geteuid() == 0 else ""
SERVICES = [
    {
        "name": "database",
        "command": f"{AS_USER}initdb -N -A trust -U app -D $SERVICE_DATA && exec {AS_USER}postgres -D $SERVICE_DATA -k $SERVICE_DATA -p $PORT",
        "url": "postgres://app@localhost:5432/postgres",
        "ready": "pg_isready -d $DATABASE_URL",
        "seed": "psql $DATABASE_URL -c 'create table visits (who text)'",
    },
    {"name": "web", "command": "exec python3 -m http.server --bind 127.0.0.1 $PORT", "url": "http://localhost:3000"},
]
# It fails on a database that anything else has written to, and on another workspace's server.
CHECK = """set -e
psql $DATABASE_URL -qc "insert into visits values ('check')"
test "$(psql $DATABASE_URL -Atc 'select count(*) from visits')" = 1
for file in *.txt; do python3 -c "import urllib.request as web; web.urlopen('$WEB_URL/$file')"; done
"""
CODER = """#!/bin/bash
set -e
item=$(grep -A1 -x '# Your item' | tail -1)
psql $DATABASE_URL -qc "insert into visits values ('$item')"
sleep 3
psql $DATABASE_URL -Atc 'select who from visits' > $item.txt
"""
ITEMS = ["one", "two", "three", "four"]

with tempfile.TemporaryDirectory() as root:
    scratch = Scratch(Path(root).resolve())
    plan = "".join(f"- [ ] {item}\n" for item in ITEMS)
    scratch.commit({"autodev.json": json.dumps({"services": SERVICES}), "check.sh": CHECK, "first.txt": "", "PRD.md": plan})
    write(scratch.root, {"coder": CODER})
    (scratch.root / "coder").chmod(0o755)
    flags = ["--parallel=4", "--verify=sh check.sh", f"--coder=cmd:{scratch.root}/coder", "--no-review", "--no-prove"]
    done = scratch.run("autodev", "run", "--yes", "--json", *flags)
    assert done.returncode == 0 and "rejected" not in done.stderr, done.stderr + done.stdout
    items = json.loads(done.stdout)["items"]
    assert max(item["started_at"] for item in items) < min(item["ended_at"] for item in items), items
    assert [(scratch.root / "work" / f"{item}.txt").read_text().strip() for item in ITEMS] == ITEMS
    audit = scratch.run("autodev", "audit", "HEAD")
    assert audit.returncode == 0, audit.stderr + audit.stdout
    print("ok  four workers, each with its own PostgreSQL")
