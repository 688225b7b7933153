"""A throwaway project for the client tests. `evoledger` comes from PATH."""

import json
import os
import shlex
import subprocess
import tempfile
from pathlib import Path


def skill(name, body):
    return f"---\nname: {name}\ndescription: An example.\n---\n{body}\n"


class Project:
    """Its ledger is in files, unless EVOLEDGER_TEST_DATABASE or EVOLEDGER_TEST_SHARED is set.

    `before` is called ahead of `init`, to give the project a past.
    """

    def __init__(self, case, before=lambda project: None):
        top = Path(case.enterContext(tempfile.TemporaryDirectory()))
        self.dir = top / "project"
        self.env = {**os.environ, "EVOLEDGER_HOME": str(top / "keys")}
        self.write("skills/pdf/SKILL.md", skill("pdf", "Read the first page."))
        before(self)
        is_shared = "EVOLEDGER_TEST_SHARED" in os.environ
        if is_shared:
            self.commit("Start.")
            self.git("init -q --bare ../remote")
            self.git(f"remote add origin {top / 'remote'}")
        self.run("init --name example")
        if is_shared:
            self.run("share --yes")
        self.database = os.environ.get("EVOLEDGER_TEST_DATABASE")
        if self.database:
            schema = f"test_{os.urandom(8).hex()}"
            self.sql(f"CREATE SCHEMA {schema}")
            self.database += f"?options=-csearch_path%3D{schema}"
            self.run(f"copy {self.database} --switch")

    def git(self, line, **variables):
        who = ["-c", "user.name=Example Author", "-c", "user.email=a@example.org"]
        command = ["git", *who, *shlex.split(line)]
        subprocess.run(command, cwd=self.dir, env=self.env | variables, check=True)

    def commit(self, message, date="2025-12-01"):
        dates = {
            f"GIT_{who}_DATE": f"{date}T12:00:00Z" for who in ["AUTHOR", "COMMITTER"]
        }
        self.git("-c init.defaultBranch=main init -q")
        self.git("add -A")
        self.git(f"commit -q --allow-empty -m '{message}'", **dates)

    def sql(self, statement):
        subprocess.run(["psql", "-Xq", self.database, "-c", statement], check=True)

    def lose_blobs(self, text):
        if self.database:
            self.sql(
                f"DELETE FROM evoledger_blobs WHERE position('{text}' IN bytes) > 0"
            )
        for blob in (self.dir / ".evoledger/blobs").glob("*/*"):
            if text.encode() in blob.read_bytes():
                blob.unlink()

    def write(self, path, text):
        (self.dir / path).parent.mkdir(parents=True, exist_ok=True)
        (self.dir / path).write_text(text)

    def body(self):
        return (self.dir / "skills/pdf/SKILL.md").read_text().splitlines()[-1]

    def attempt(self, line):
        command = ["evoledger", "--json", *shlex.split(line)]
        return subprocess.run(
            command, cwd=self.dir, env=self.env, capture_output=True, check=False
        )

    def run(self, line):
        done = self.attempt(line)
        assert done.returncode == 0, (line, done.stdout, done.stderr)
        return json.loads(done.stdout)

    def hint(self, line):
        return json.loads(self.attempt(line).stdout)["error"]["hint"]

    def propose(self, body, options="", name="pdf"):
        self.write(f"drafts/{name}/SKILL.md", skill(name, body))
        return self.run(f"propose drafts/{name} {options}")["id"]

    def score(self, candidate, better, prefix="case"):
        rows = "".join(f"{prefix}-{n},{int(n >= better)},1\n" for n in range(20))
        self.write("scores.csv", "case,incumbent,candidate\n" + rows)
        return self.run(f"score {candidate} scores.csv --caveat 'tools stubbed'")[
            "verdict"
        ]

    def last_decision(self):
        row = self.run("audit")[-1]
        return row["action"], row["actor"], row["channel"], row["reason"]
