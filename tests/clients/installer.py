"""The real `skills` installer, against a site that `export` wrote, served on loopback."""

import functools
import os
import shutil
import subprocess
import tempfile
import threading
import unittest
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from real_agents import PACKAGES, isolate_network

FILES = {
    "pdf/SKILL.md": "---\nname: pdf\ndescription: Fills in forms.\n---\nRun fill.sh.\n",
    "pdf/scripts/fill.sh": "echo filled\n",
    "dates/SKILL.md": "---\nname: dates\ndescription: Writes dates.\n---\nYear first.\n",
}


class Installer(unittest.TestCase):
    def test_it_installs_what_is_live_and_nothing_that_was_altered(self):
        top = Path(self.enterContext(tempfile.TemporaryDirectory()))
        env = {"HOME": str(top), "PATH": os.environ["PATH"], "DO_NOT_TRACK": "1"}

        def run(folder, *words):
            (top / folder).mkdir(exist_ok=True)
            options = {"cwd": top / folder, "env": env, "stdin": subprocess.DEVNULL}
            subprocess.run(words, check=True, timeout=60, **options)

        def install(folder):
            installer = str(PACKAGES / "skills/bin/cli.mjs")
            options = ["--skill", "*", "--agent", "claude-code", "--yes"]
            run(folder, shutil.which("node"), installer, "add", url, *options)
            root = top / folder / ".claude/skills"
            files = [it for it in root.glob("*/**/*") if it.is_file()]
            return {str(it.relative_to(root)): it.read_text() for it in files}

        for name, text in FILES.items():
            (top / "team/skills" / name).parent.mkdir(parents=True, exist_ok=True)
            (top / "team/skills" / name).write_text(text)
        run("team", "evoledger", "init", "--name", "example")
        (top / "team/skills/pdf/scripts/fill.sh").write_text("echo unapproved\n")
        run("team", "evoledger", "export", "--format", "site", "--out", "../site")
        site = top / "site/.well-known/agent-skills"
        run("team", "evoledger", "verify", "--checkpoint", site / "checkpoint.txt")

        handler = functools.partial(SimpleHTTPRequestHandler, directory=top / "site")
        server = self.enterContext(ThreadingHTTPServer(("127.0.0.1", 0), handler))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.addCleanup(server.shutdown)
        url = f"http://127.0.0.1:{server.server_port}"
        self.assertEqual(install("user"), FILES)

        (site / "dates/SKILL.md").write_text(FILES["dates/SKILL.md"] + "Altered.\n")
        self.assertEqual({it.split("/")[0] for it in install("other")}, {"pdf"})


if __name__ == "__main__":
    isolate_network()
    unittest.main()
