"""Runs the real Claude Code or Codex for one turn against a scripted model.

    real_agents.py offered claude|codex --cwd DIR --home DIR [-- AGENT_ARG...]

prints what the agent offered its model, less its built-in skills, as a JSON list of `name`,
`description` and `path`. Only Codex tells the model a path; for Claude Code it is null.
"""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

from scripted_model import Conversation, Json, Say, Script, Skill, serve

PACKAGES = Path(__file__).resolve().parents[2] / "target/agents/node_modules"
TIMEOUT_SECONDS = 120
ISOLATED = "REAL_AGENTS_ISOLATED"


class Claude:
    launcher = PACKAGES / "@anthropic-ai/claude-code/cli-wrapper.cjs"

    def arguments(self, url: str) -> list[str]:
        return ["-p", "--output-format", "stream-json", "--verbose"]

    def environment(self, url: str) -> dict[str, str]:
        return {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": "placeholder",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }


class Codex:
    launcher = PACKAGES / "@openai/codex/bin/codex.js"

    def settings(self, url: str) -> list[str]:
        """Returns the lines of TOML that send Codex to the scripted model."""
        provider = f'name="scripted", base_url="{url}/v1", wire_api="responses"'
        return [
            # With analytics on and no network, each run takes five seconds longer.
            "analytics.enabled=false",
            'model_provider="scripted"',
            f'model_providers.scripted={{{provider}, env_key="MODEL_KEY"}}',
        ]

    def arguments(self, url: str) -> list[str]:
        return [
            *["exec", "--json", "--skip-git-repo-check"],
            # By default Codex lists the same skills, but with no descriptions.
            *["--disable", "omit_skill_descriptions"],
            *[word for line in self.settings(url) for word in ["-c", line]],
        ]

    def environment(self, url: str) -> dict[str, str]:
        return {"MODEL_KEY": "placeholder"}


Agent = Claude | Codex
AGENTS: dict[str, Agent] = {"claude": Claude(), "codex": Codex()}


def isolate_network() -> None:
    """Starts this program again in a new network namespace, which has only loopback."""
    if ISOLATED not in os.environ:
        unshare = ["unshare", "--net", "--map-root-user"]
        again = [*unshare, sys.executable, "-B", *sys.argv]
        os.execvpe("unshare", again, os.environ | {ISOLATED: "1"})
    # Some kernels put tunnel devices in every namespace, but they are down.
    up = subprocess.check_output(["ip", "-json", "link", "show", "up"])
    if any(json.loads(up)):
        sys.exit(f"error: {ISOLATED} is set outside a new network namespace")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


def command(agent: Agent) -> list[str]:
    """Returns the words that start an agent."""
    node = shutil.which("node")
    if node is None or not agent.launcher.exists():
        sys.exit(f"error: node or {agent.launcher} is missing; tests/run installs them")
    return [node, str(agent.launcher)]


def wrappers(folder: Path, url: str, home: Path) -> dict[str, str]:
    """Sets up both agents as if a person had installed them and logged in.

    Writes `claude` and `codex` into `folder`, and Codex's config into `home`. Returns the whole
    environment under which they are on PATH and reach the model at `url`.
    """
    folder.mkdir(parents=True, exist_ok=True)
    # Codex runs commands through its own binary, which a replay's sandbox must not hide.
    path = os.pathsep.join([str(folder), os.defpath, str(PACKAGES)])
    environment = {"HOME": str(home), "PATH": path}
    for name, agent in AGENTS.items():
        launcher = folder / name
        launcher.write_text(f'#!/bin/sh\nexec {shlex.join(command(agent))} "$@"\n')
        launcher.chmod(0o755)
        environment |= agent.environment(url)
    config = home / ".codex/config.toml"
    config.parent.mkdir(parents=True, exist_ok=True)
    config.write_text("".join(f"{line}\n" for line in Codex().settings(url)))
    return environment


def run_turn(
    agent: Agent, cwd: Path, home: Path, extra: list[str], script: Script
) -> list[Json]:
    """Runs one turn, and returns the requests that the agent sent to its model."""
    with serve(script) as (url, requests):
        turn = subprocess.run(
            [*command(agent), *agent.arguments(url), *extra],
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


def listed(agent: Agent, cwd: Path, home: Path, extra: list[str]) -> list[Skill]:
    """Returns every skill in the agent's request, the built-in ones included."""
    requests = run_turn(agent, cwd, home, extra, lambda _: Say("Done."))
    for request in requests:
        if skills := Conversation(request).skills:
            return skills
    sys.exit("error: no request has a list of skills")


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
