"""Runs the real Claude Code or Codex for one turn against a scripted model.

    real_agents.py offered claude|codex --cwd DIR --home DIR [-- AGENT_ARG...]

prints what the agent offered its model, less its built-in skills, as a JSON list of `name`,
`description` and `path`. Only Codex tells the model a path; for Claude Code it is null.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from scripted_model import Json, Say, Script, serve

PACKAGES = Path(__file__).resolve().parents[2] / "target/agents/node_modules"
TIMEOUT_SECONDS = 120
ISOLATED = "REAL_AGENTS_ISOLATED"


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    path: str | None = None


class Claude:
    launcher = PACKAGES / "@anthropic-ai/claude-code/cli-wrapper.cjs"
    heading = "The following skills are available for use with the Skill tool:\n\n"

    def arguments(self, url: str) -> list[str]:
        return ["-p", "--output-format", "stream-json", "--verbose"]

    def environment(self, url: str) -> dict[str, str]:
        return {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": "placeholder",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }

    def skills(self, text: str) -> Iterator[Skill]:
        listing = text.partition(self.heading)[2].partition("\n\n")[0]
        # A built-in skill's description may run over several lines.
        for entry in f"\n{listing}".split("\n- ")[1:]:
            label, _, description = entry.partition(": ")
            # The label is `FOLDER (NAME)` when the front matter gives another name.
            yield Skill(re.sub(r" \(.*\)$", "", label), description)


class Codex:
    launcher = PACKAGES / "@openai/codex/bin/codex.js"
    heading = "### Available skills\n"

    def arguments(self, url: str) -> list[str]:
        provider = f'name="scripted", base_url="{url}/v1", wire_api="responses"'
        return [
            *["exec", "--json", "--skip-git-repo-check"],
            # By default Codex lists the same skills, but with no descriptions.
            *["--disable", "omit_skill_descriptions"],
            # With analytics on and no network, each run takes five seconds longer.
            *["-c", "analytics.enabled=false"],
            *["-c", "model_provider=scripted"],
            *["-c", f'model_providers.scripted={{{provider}, env_key="MODEL_KEY"}}'],
        ]

    def environment(self, url: str) -> dict[str, str]:
        return {"MODEL_KEY": "placeholder"}

    def skills(self, text: str) -> Iterator[Skill]:
        roots = dict(re.findall(r"^- `(r\d+)` = `(.*)`$", text, re.MULTILINE))
        for line in text.partition(self.heading)[2].split("\n"):
            if not line.startswith("- "):
                return
            entry = re.fullmatch(r"- (.+?): (?:(.*) )?\(file: ([^/]*)/(.*)\)", line)
            if entry is None:
                sys.exit(f"error: cannot read this line of Codex's skills: {line}")
            name, description, root, rest = entry.groups("")
            yield Skill(name, description, f"{roots.get(root, root)}/{rest}")


Agent = Claude | Codex
AGENTS: dict[str, Agent] = {"claude": Claude(), "codex": Codex()}


def isolate_network() -> None:
    """Starts this program again in a new network namespace, which has only loopback."""
    if ISOLATED not in os.environ:
        unshare = ["unshare", "--net", "--map-root-user"]
        command = [*unshare, sys.executable, "-B", *sys.argv]
        os.execvpe("unshare", command, os.environ | {ISOLATED: "1"})
    # Some kernels put tunnel devices in every namespace, but they are down.
    up = subprocess.check_output(["ip", "-json", "link", "show", "up"])
    if any(json.loads(up)):
        sys.exit(f"error: {ISOLATED} is set outside a new network namespace")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


def run_turn(
    agent: Agent, cwd: Path, home: Path, extra: list[str], script: Script
) -> list[Json]:
    """Runs one turn, and returns the requests that the agent sent to its model."""
    node = shutil.which("node")
    if node is None or not agent.launcher.exists():
        sys.exit(f"error: node or {agent.launcher} is missing; tests/run installs them")
    with serve(script) as (url, requests):
        turn = subprocess.run(
            [node, agent.launcher, *agent.arguments(url), *extra],
            cwd=cwd,
            env={"HOME": str(home), "PATH": os.defpath} | agent.environment(url),
            input="Hello.",
            capture_output=True,
            encoding="utf-8",
            timeout=TIMEOUT_SECONDS,
            check=False,
        )
    if turn.returncode != 0 or not requests:
        outcome = f"exited with {turn.returncode} after {len(requests)} requests"
        sys.exit(f"error: the agent {outcome}\n{turn.stdout}{turn.stderr}")
    return requests


def strings(value: object) -> Iterator[str]:
    """Yields every string in a JSON value."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings(item)


def listed(agent: Agent, cwd: Path, home: Path, extra: list[str]) -> list[Skill]:
    """Returns every skill in the agent's request, the built-in ones included."""
    requests = run_turn(agent, cwd, home, extra, lambda _: Say("Done."))
    for text in strings(requests):
        if agent.heading in text and (skills := list(agent.skills(text))):
            return skills
    sys.exit(f"error: no request has a list of skills under {agent.heading!r}")


def offered(agent: Agent, cwd: Path, home: Path, extra: list[str]) -> list[Skill]:
    """Returns the listed skills, less those that an empty project and home also give."""
    with tempfile.TemporaryDirectory() as scratch:
        empty = Path(scratch).resolve()
        built_in = listed(agent, empty, empty, [])
    # A user's skill may take a built-in one's name, so the name alone cannot tell them apart.
    paths = {s.path.replace(str(empty), str(home), 1) for s in built_in if s.path}
    skills = listed(agent, cwd, home, extra)
    return [s for s in skills if s not in built_in and s.path not in paths]


def main() -> None:
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    parser = argparse.ArgumentParser(description="Lists the skills an agent offers.")
    parser.add_argument("command", choices=["offered"])
    parser.add_argument("agent", choices=AGENTS)
    parser.add_argument("--cwd", type=Path, required=True)
    parser.add_argument("--home", type=Path, required=True)
    args = parser.parse_args(sys.argv[1:split])
    cwd, home = args.cwd.resolve(strict=True), args.home.resolve(strict=True)
    isolate_network()
    skills = offered(AGENTS[args.agent], cwd, home, sys.argv[split + 1 :])
    print(json.dumps([asdict(skill) for skill in skills]))


if __name__ == "__main__":
    main()
