"""Drives `evoledger mcp` with the official Python client, started as `evoledger agent` sets it up."""

import contextlib
import json
import re
import unittest

import jsonschema
from mcp import ClientSession, StdioServerParameters, stdio_client
from project import Project, skill

CAUSES = ["skill", "routing", "tool", "data", "model", "evaluator", "execution"]
GENE = "{name: retry, keywords: [timeout], summary: Try again., strategy: [Wait.], avoid: [Haste.]}"
CONTRACT = """\
symptom: Later pages are missed.
suspected_cause: The instruction stops at the first.
target: Every page is read.
hypothesis: Saying so is enough.
scope: {max_lines: 4}
"""


class Agent(unittest.IsolatedAsyncioTestCase):
    @contextlib.asynccontextmanager
    async def connected(self):
        self.project = project = Project(self)
        project.run("agent coder --for claude")
        server = json.loads((project.dir / ".mcp.json").read_text())["mcpServers"][
            "evoledger"
        ]
        server = StdioServerParameters(**server, cwd=project.dir, env=project.env)
        async with stdio_client(server) as pipes, ClientSession(*pipes) as self.client:
            await self.client.initialize()
            self.tools = {
                tool.name: tool for tool in (await self.client.list_tools()).tools
            }
            yield

    async def call(self, tool, **arguments):
        jsonschema.validate(arguments, self.tools[tool].input_schema)
        result = await self.client.call_tool(tool, arguments)
        self.assertFalse(result.is_error, result.content)
        return result.structured_content

    async def refused(self, code, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        self.assertTrue(result.is_error, result.content)
        self.assertEqual(
            result.structured_content["error"]["code"], code, result.content
        )
        return result.structured_content

    async def test_from_intake_to_a_scored_candidate_that_it_cannot_get_approved(self):
        async with self.connected():
            questions = [
                {"key": "recurs", "kind": "fact", "question": "Does it recur?"},
                {
                    "key": "worth",
                    "kind": "value",
                    "question": "Worth it?",
                    "after": ["recurs"],
                },
            ]
            intake = {
                "objective": "Whole files",
                "problem": "Pages missed",
                "skill": "pdf",
            }
            opened = await self.call("open_episode", **intake, questions=questions)
            self.assertEqual(opened["next"]["next_tool"], "answer_questions")
            self.assertLess(len(json.dumps(opened)), 2000)
            files = {"SKILL.md": skill("pdf", "Read every page.")}
            draft = {
                "skill": "pdf",
                "rationale": "Pages missed.",
                "files": files,
                "episode": "e-1",
            }
            early = await self.refused("out_of_order", "propose", **draft)
            self.assertEqual(early["next_tool"], "next_work")

            step = await self.call(
                "answer_questions", episode="e-1", answers={"recurs": "Daily."}
            )
            self.assertEqual(step["next"]["from"], ["person"])
            answers = {"episode": "e-1", "answers": {"worth": "Yes."}}
            await self.refused("not_permitted", "answer_questions", **answers)
            self.project.run("episode answer e-1 worth Yes.")

            self.assertEqual((await self.call("next_work"))["next_tool"], "attribute")
            causes = {
                cause: {"finding": "ruled_out", "evidence": "Checked."}
                for cause in CAUSES
            }
            causes["skill"]["finding"] = "blamed"
            found = {
                "causes": causes,
                "action": "revise",
                "reason": "It says so.",
                "defects": ["X"],
            }
            await self.call("attribute", episode="e-1", attribution=found)
            await self.call("draft_contract", episode="e-1", contract=CONTRACT)
            asked = await self.call("request_decision", decision="confirm", id="e-1")
            self.project.run(asked["command"].removeprefix("evoledger "))

            live = await self.call("read_skill", skill="pdf")
            self.assertEqual(live["text"], skill("pdf", "Read the first page."))
            proposed = await self.call(
                "propose", **draft, base=live["hash"], addresses=["defect-1"]
            )
            scores = [
                {"case": f"q{n}", "incumbent": n % 5 / 10, "candidate": 1}
                for n in range(20)
            ]
            scored = await self.call(
                "submit_evidence", candidate=proposed["id"], scores=scores
            )
            self.assertEqual(
                (scored["verdict"], scored["status"]), ("accept", "pending_review")
            )

            for tool in ["approve", "skills_pending_approve", "promote"]:
                self.assertNotIn(tool, self.tools)
                answer = await self.refused("not_permitted", tool, id="c-1")
                self.assertIn("`evoledger approve c-1`", answer["error"]["hint"])
            asked = await self.call("request_decision", decision="approve", id="c-1")
            self.assertEqual(
                (asked["decided"], asked["command"]), (False, "evoledger approve c-1")
            )

        self.assertEqual(self.project.run("show c-1")["status"], "pending_review")
        self.assertEqual(self.project.body(), "Read the first page.")
        by_mcp = {
            event["actor"]
            for event in self.project.run("log")
            if event["channel"] == "mcp"
        }
        self.assertEqual(by_mcp, {"coder"})

    async def test_a_replay_runs_only_what_a_person_has_trusted(self):
        async with self.connected():
            self.project.run("cases add pdf a --input Read. --equals good")
            candidate = self.project.propose("Read every page.")
            runner = ["echo", json.dumps({"output": "good"})]
            self.project.write("evoledger-replay.yaml", json.dumps({"command": runner}))
            answer = await self.refused("untrusted", "replay", candidate=candidate)
            self.assertNotIn("--trust", answer["error"]["hint"])

            fingerprint = re.search(r"--trust (\w+)", self.project.hint("replay c-1"))[
                1
            ]
            self.project.run(f"nightly --trust {fingerprint}")
            candidate = self.project.propose("Read each page.")
            scored = await self.call("replay", candidate=candidate)
            self.assertEqual((scored["n"], scored["reporter"]), (1, "coder"))
            self.assertLess(len(json.dumps(scored)), 2000)

    async def test_reading_the_wiki_and_genes(self):
        async with self.connected():
            self.project.run(
                f"reject {self.project.propose('Read nothing.')} --reason Lazy."
            )
            await self.call(
                "add_pattern", text="Do not skip pages.", cites=["c-1"], skill="pdf"
            )
            wiki = await self.call("read_wiki", skill="pdf")
            self.assertEqual(wiki["patterns"][0]["text"], "Do not skip pages.")
            history = (await self.call("skill_history", skill="pdf"))["history"]
            self.assertEqual([row["action"] for row in history], ["reject", "adopt"])
            self.assertEqual(
                (await self.call("list_skills", at="1"))["skills"][0]["name"], "pdf"
            )
            self.assertEqual((await self.call("list_candidates", all=True))["total"], 1)
            self.assertEqual(
                (await self.call("show_candidate", candidate="c-1"))["id"], "c-1"
            )

            self.assertIsNone(
                (await self.call("match_gene", task="Fix a timeout"))["gene"]
            )
            self.project.write("gene.yaml", GENE)
            self.project.run("gene propose gene.yaml")
            self.project.run("approve c-2 --override Yes.")
            gene = (await self.call("match_gene", task="Fix a timeout"))["gene"]
            self.assertEqual(gene["name"], "retry")

    async def test_bad_arguments_say_what_is_wrong_and_keys_stay_out_of_the_ledger(
        self,
    ):
        async with self.connected():
            wrong = await self.refused("invalid_input", "read_skill", name="pdf")
            self.assertIn("skill", wrong["error"]["message"])
            key = self.project.env["EVOLEDGER_HOME"] + "/keys/example"
            (self.project.dir / "link").symlink_to(key)
            draft = {
                "skill": "pdf",
                "rationale": "r",
                "files": {"SKILL.md": skill("pdf", "New.")},
            }
            for path in [key, "link"]:
                await self.refused(
                    "not_permitted", "propose", **draft, evidence={"files": [path]}
                )
            await self.refused(
                "invalid_input", "propose", **{**draft, "files": {"../x": "y"}}
            )
            await self.refused(
                "not_found", "request_decision", decision="approve", id="c-9"
            )
            self.assertEqual(self.project.run("list --all"), [])


if __name__ == "__main__":
    unittest.main()
