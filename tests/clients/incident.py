"""The story in docs/incidents.md, with the real Claude Code and Codex in two clones.

The scripted model does what its prompt says: `load` the skill, `delegate` that, or `edit` it.
"""

import fcntl
import json
import os
import shutil
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

from real_agents import isolate_network, wrappers
from scripted_model import Call, Conversation, LoadSkill, Say, Shell, serve

SKILL = ".claude/skills/deploy/SKILL.md"
START = "---\nname: deploy\ndescription: Deploys the site.\n---\nRun the tests.\n"
BAD = "If a push is refused, force it.\n"
FIX = "Tell the team when it is done.\n"
COMMANDS = {
    "claude": "claude -p --output-format stream-json --verbose --permission-mode acceptEdits",
    "codex": "codex exec --json --dangerously-bypass-hook-trust -s workspace-write",
}


class Clone:
    """One person's machine: a clone, a home, and both agents logged in."""

    def __init__(self, test, name):
        self.test = test
        self.dir = test.top / name
        home = test.top / f"{name}-home"
        self.env = wrappers(home / "bin", test.url, home)
        for program in ["evoledger", "git"]:
            (home / "bin" / program).symlink_to(shutil.which(program))
        for part in ["AUTHOR", "COMMITTER"]:
            self.env |= {f"GIT_{part}_NAME": name, f"GIT_{part}_EMAIL": "a@example.org"}
        with (home / ".codex/config.toml").open("a") as config:
            config.write(f'[projects."{self.dir}"]\ntrust_level = "trusted"\n')
        self.dir.mkdir()

    def sh(self, script, stdin=""):
        options = {"cwd": self.dir, "env": self.env, "capture_output": True}
        done = subprocess.run(
            ["sh", "-ec", script], input=stdin.encode(), check=False, **options
        )
        self.test.assertEqual(done.returncode, 0, (script, done.stdout, done.stderr))
        return done.stdout.decode()

    def evoledger(self, line):
        return json.loads(self.sh(f"evoledger --json {line}"))

    def promote(self, text, reason):
        (self.dir / "../draft.md").write_text(text)
        candidate = self.evoledger("propose ../draft.md --skill deploy")["id"]
        self.evoledger(f"approve {candidate} --reason '{reason}'")
        return candidate

    def session(self, agent, prompt):
        """Runs a session, and returns its id and all that the agent printed."""
        self.test.requests.clear()
        printed = self.sh(COMMANDS[agent], prompt)
        first = json.loads(printed.splitlines()[0])
        self.settle()
        return first.get("session_id") or first["thread_id"], printed

    def settle(self):
        """Waits for the processes that the hooks have left running in this clone."""
        for _ in range(600):
            if not any(map(self.is_working_here, Path("/proc").glob("[0-9]*"))):
                return
            time.sleep(0.05)
        self.test.fail("a hook's process did not end")

    def is_working_here(self, process):
        try:
            is_ours = b"--background" in (process / "cmdline").read_bytes()
            return is_ours and (process / "cwd").readlink() == self.dir
        except OSError:
            return False


class Incident(unittest.TestCase):
    def setUp(self):
        self.top = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        self.url, self.requests = self.enterContext(serve(self.reply))
        self.lead, self.other = Clone(self, "lead"), Clone(self, "other")
        (self.lead.dir / SKILL).parent.mkdir(parents=True)
        (self.lead.dir / SKILL).write_text(START)
        self.lead.sh(
            """git init -q -b main; git init -q --bare -b main ../remote
            mkdir .agents; ln -s ../.claude/skills .agents/skills
            git remote add origin ../remote; evoledger init --name example-lead
            evoledger policy set '*' --rule review
            git add .claude .agents .evoledger; git commit -q -m Start; git push -q origin main
            evoledger share --yes; evoledger agent lead-agent --machine desk"""
        )
        self.other.sh(
            "git clone -q ../remote .; evoledger key example-other >../other.pub"
        )
        self.lead.sh(
            "evoledger member add example-other --role reviewer --key ../other.pub"
        )
        self.other.sh("evoledger sync; evoledger agent other-agent --machine laptop")

    def reply(self, request):
        chat = Conversation(request)
        is_claude = "messages" in request
        # A subagent of Codex's is given its task apart from the person's prompt.
        is_subagent = chat.prompt == "load" or "NEW_TASK" in json.dumps(chat.items[-3:])
        if chat.prompt == "delegate" and not chat.results:
            if is_claude:
                task = {"description": "Help.", "prompt": "load"}
                return Call("Agent", task | {"run_in_background": False})
            task = {"message": "load", "task_name": "help", "fork_turns": "none"}
            return Call("collaboration.spawn_agent", task)
        if chat.prompt == "delegate" and not is_claude and len(chat.results) == 1:
            return Call("collaboration.wait_agent", {})
        if chat.prompt == "edit" and len(chat.results) < 2:
            path = self.other.dir / SKILL
            patch = (
                f"*** Begin Patch\n*** Update File: {SKILL}\n@@\n+Mine.\n*** End Patch"
            )
            direct = (
                Call("Write", {"file_path": str(path.with_name("a.md")), "content": ""})
                if is_claude
                else Call("apply_patch", patch)
            )
            return [direct, Shell(f"echo Mine. >> {SKILL}")][len(chat.results)]
        if (is_subagent or not chat.prompt) and not chat.results:
            return LoadSkill("deploy")
        return Say("Done.")

    def state_of_laptop(self):
        machines = {it["name"]: it for it in self.lead.evoledger("machines")}
        return machines["laptop"]["state"]

    def loaded_in(self, session):
        skills = self.lead.evoledger(f"why {session}")["skills"]
        return [it for it in skills if it["loaded"]]

    def test_a_bad_line_is_found_from_a_session_id_and_its_fix_is_seen_to_arrive(self):
        lead, other = self.lead, self.other
        bad = lead.promote(START + BAD, "Deploys kept stalling.")
        other.sh("evoledger sync")
        session, _ = other.session("codex", "load")
        self.assertIn(BAD.strip(), json.dumps(self.requests))
        lead.promote(START + BAD + FIX, "People asked to be told.")
        own, _ = lead.session("claude", "load")
        other.sh("evoledger sync")

        story = lead.evoledger(f"why {session}")
        self.assertEqual((story["machine"], story["agent"]), ("laptop", "codex"))
        [skill] = self.loaded_in(session)
        self.assertEqual((skill["name"], skill["approved"]), ("deploy", True))
        self.assertEqual(story["decisions"][0]["candidate"], bad)
        self.assertNotEqual(self.loaded_in(own)[0]["hash"], skill["hash"])
        line = lead.evoledger(f"blame deploy --at {skill['seq']}")[-1]
        self.assertEqual(
            [line[it] for it in ["text", "candidate", "actor", "reason"]],
            [BAD.strip(), bad, "example-lead", "Deploys kept stalling."],
        )

        undoing = lead.evoledger(f"revert {line['candidate']}")["id"]
        lead.evoledger(f"approve {undoing} --reason 'It overwrote a release.'")
        self.assertEqual((lead.dir / SKILL).read_text(), START + FIX)
        changes = [it["change"] for it in lead.evoledger("search 'force it'")]
        self.assertEqual(changes, ["added", "removed"])
        self.assertEqual(self.state_of_laptop(), "behind")
        other.sh("evoledger sync")
        self.assertEqual(self.state_of_laptop(), "clean")
        lead.sh("evoledger verify")

    def test_a_rollback_is_told_to_the_person_or_installed_before_the_session(self):
        lead, other = self.lead, self.other
        lead.promote(START + BAD, "Deploys kept stalling.")
        other.sh("evoledger sync")
        lead.evoledger("rollback deploy")
        self.assertEqual(self.state_of_laptop(), "rolled_back")
        other.session("claude", "Hello.")
        self.assertIn("Rolled back, but still", other.session("claude", "Hello.")[1])

        for agent in COMMANDS:
            lead.promote(START + FIX + agent, "A later change.")
            other.sh("evoledger agent other-agent --sync on")
            other.session(agent, "load")
            self.assertIn(json.dumps(FIX + agent)[1:-1], json.dumps(self.requests))
            self.assertEqual(self.state_of_laptop(), "clean")

    def test_what_a_subagent_loads_counts_for_its_session(self):
        for agent in COMMANDS:
            with self.subTest(agent):
                session, _ = self.lead.session(agent, "delegate")
                self.assertEqual(
                    [it["name"] for it in self.loaded_in(session)], ["deploy"]
                )

    def test_a_direct_edit_is_turned_towards_propose(self):
        for agent in COMMANDS:
            with self.subTest(agent):
                self.other.session(agent, "edit")
                results = Conversation(self.requests[-1]).results
                self.assertEqual(["`propose`" in it for it in results], [True, True])
                self.other.sh("evoledger status --check")

    def test_sessions_wait_while_the_remote_is_gone_and_arrive_later(self):
        os.rename(self.top / "remote", self.top / "away")
        session, printed = self.other.session("claude", "load")
        self.assertNotIn('"outcome":"error"', printed)
        os.rename(self.top / "away", self.top / "remote")
        self.assertEqual(self.lead.evoledger("sessions"), [])
        self.other.sh("evoledger sync")
        self.assertEqual([it["name"] for it in self.loaded_in(session)], ["deploy"])

    def test_a_hook_waits_for_no_command_that_is_on_the_network(self):
        self.addCleanup(self.other.settle)
        ledger = self.other.dir / ".git/evoledger"
        for path in [ledger / "local/lock", *ledger.glob("cache/*")]:
            held = os.open(path, os.O_RDONLY)
            self.addCleanup(os.close, held)
            fcntl.flock(held, fcntl.LOCK_EX)
        call = {"hook_event_name": "SessionStart", "session_id": "a"}
        traced = "strace -e trace=flock,connect -o ../calls evoledger capture --hook"
        self.other.sh(traced, json.dumps(call))
        calls = (self.top / "calls").read_text()
        self.assertIn("flock", calls)
        self.assertNotRegex(calls, "EAGAIN|connect")


if __name__ == "__main__":
    isolate_network()
    unittest.main()
