"""The page's tests that run on every store: double clicks, imported history and replays."""

import json
import re
import threading
import time
import unittest
from html import unescape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from page_case import PageCase
from playwright.sync_api import expect
from project import Project, skill

CAUSES = ["routing", "tool", "data", "model", "evaluator", "execution"]


def spots_on_buttons(page):
    """Yields a point on each enabled button. Each is found in one step, as the page may refresh itself."""
    find = """(index) => {
        const button = document.querySelectorAll('.choice button:enabled')[index];
        button?.scrollIntoView({block: 'nearest', behavior: 'instant'});
        const box = button?.getBoundingClientRect();
        return box && [box.x + 20, box.y + 10];
    }"""
    index = 0
    while spot := page.evaluate(find, index):
        yield spot
        index += 1


class Model(BaseHTTPRequestHandler):
    """Answers "all" to the better skill. It fails on question 0 while `is_open` is clear, and waits on the rest."""

    def do_POST(self):
        asked = self.rfile.read(int(self.headers["Content-Length"])).decode()
        status = 404 if self.server.is_broken else 200
        if "Question 0" in asked and not self.server.is_open.is_set():
            status = 400
        else:
            self.server.is_open.wait()
        answer = {"message": {"content": "all" if "every" in asked else "some"}}
        reply = (
            {"choices": [answer]}
            if status == 200
            else {"error": {"message": "Too long."}}
        )
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


class Deciding(PageCase):
    def actions(self):
        return [row["action"] for row in self.project.run("audit")]

    def double_click(self, page, button, *recorded):
        """Clicks a button, and clicks again as soon as the next page is there.

        The second click goes to each of that page's deciding buttons in turn, since any of them could
        lie under the pointer. Only the first click may have an effect.
        """
        before = self.actions()
        with page.expect_navigation(wait_until="domcontentloaded"):
            page.locator(button).click()
        # A slow machine must not let the moment pass before the second click lands.
        page.evaluate(
            "document.getAnimations().forEach((it) => { it.pause(); it.currentTime = 500 })"
        )
        sent = []
        page.on("request", note := lambda it: sent.append(it.method))
        for x, y in spots_on_buttons(page):
            page.mouse.click(x, y)
        page.evaluate("document.getAnimations().forEach((it) => it.finish())")
        for x, y in spots_on_buttons(page):
            page.mouse.move(x, y)
            page.mouse.down(click_count=2)
            page.mouse.up(click_count=2)
        page.evaluate("fetch('stamp')")
        page.remove_listener("request", note)
        self.assertNotIn("POST", sent)
        self.assertEqual(self.actions(), [*before, *recorded])

    def endpoint(self):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
        server.is_open = threading.Event()
        server.is_broken = False
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        self.addCleanup(server.is_open.set)
        address = f"http://127.0.0.1:{server.server_port}/v1"
        self.project.write("evoledger-replay.yaml", f"endpoint: {address}\nmodel: m\n")
        cases = "".join(f"q{n},Question {n},all,{n == 0}\n" for n in range(12))
        self.project.write("cases.csv", "id,input,equals,critical\n" + cases)
        self.project.run("cases freeze pdf cases.csv")
        return server

    def test_double_clicks_on_a_candidate_and_its_rollback(self):
        self.endpoint()
        page = self.open(self.project.propose("Read every page."))
        page.get_by_label("Reason").fill("Typed beforehand.")
        self.double_click(page, "#replay")
        self.double_click(page, "#stop")
        expect(page.locator("#replay")).to_be_enabled()
        self.double_click(page, "#override", "override")
        self.double_click(page, "#ask_rollback")
        self.assertEqual(self.project.body(), "Read every page.")
        self.double_click(page, "#rollback", "rollback")

    def test_double_clicks_do_not_reach_the_next_candidate_or_the_rest_of_the_inbox(
        self,
    ):
        best = self.project.propose("Read the first page.\nThen every other.")
        self.project.score(best, better=16)
        for line in "ABCD":
            self.project.propose(f"{line}.\nRead the first page.")
        page = self.open(best)
        self.double_click(page, "#approve", "approve")
        self.double_click(page, "#reject", "reject")
        self.double_click(page, "#rebase")
        expect(page.locator("h1")).to_contain_text("c-6")
        page.keyboard.press("u")
        page.get_by_role("link", name="Stale").click()
        page.get_by_label("Tick c-4").check()
        self.double_click(page, "#rebase")
        page.keyboard.press("*")
        self.double_click(page, "#reject", "reject")
        self.assertIn("group=stale", page.url)
        self.assertEqual([it["id"] for it in self.project.run("list")], ["c-6", "c-7"])

    def test_double_clicks_on_an_episode_a_motion_and_an_exception(self):
        run = self.project.run
        self.project.write("skills/tips/SKILL.md", skill("tips", "By hand."))
        run("record --reason Urgent.")
        run("policy set * --rule review")
        run("episode open --skill pdf --objective 'All pages.' --problem 'It stops.'")
        page = self.serve("--as", "example")
        page.get_by_role("link", name="pdf e-1").click()
        while run("next")["step"] == "clarify":
            for box in page.locator("textarea").all():
                box.fill("Yes, each time.")
            self.double_click(page, "#answer")
        causes = {
            name: {"finding": "ruled_out", "evidence": "Seen."} for name in CAUSES
        }
        causes["skill"] = {"finding": "blamed", "evidence": "Seen."}
        found = {
            "causes": causes,
            "action": "revise",
            "reason": "So.",
            "defects": ["It says to."],
        }
        contract = dict.fromkeys(
            ["symptom", "suspected_cause", "target", "hypothesis"], "So."
        )
        self.project.write("found.json", json.dumps(found))
        self.project.write(
            "contract.json", json.dumps(contract | {"invariants": ["Short."]})
        )
        run("episode attribute e-1 found.json")
        run("episode contract e-1 contract.json")
        page.reload()
        self.double_click(page, "#confirm", "contract")

        self.project.propose("Read every page.", "--episode e-1 --addresses defect-1")
        page.get_by_role("link", name="Inbox").click()
        page.get_by_role("link", name="pdf c-1").click()
        page.get_by_label("Short.").select_option("Holds")
        page.get_by_label("Reason").fill("Counted.")
        self.double_click(page, "#attest", "attest")

        run("member add second --role reviewer")
        run("policy set * --approvals 2 --as example")
        for button, recorded in [
            ("#reject", ["reject"]),
            ("#approve", ["second", "archive"]),
        ]:
            motion = run("archive pdf --motion --as second")["in_motion"]["id"]
            page.goto(page.url.split("?")[0].rsplit("/", 1)[0] + f"/motion?id={motion}")
            self.double_click(page, button, *recorded)
        run("member add third --role reviewer --motion --as example")
        run("approve m-3 --as second")
        page = self.serve("--as", "third")
        page.get_by_role("link", name="Audit").click()
        page.get_by_label("Controls").select_option("yes")
        page.get_by_role("button", name="Filter").click()
        expect(page.locator("tbody tr")).to_have_count(1)
        page.get_by_role("link", name="exception").click()
        page.get_by_label("Reason").fill("Agreed beforehand.")
        self.double_click(page, "#sign_off", "sign_off")
        expect(page.locator("main")).to_contain_text("Signed off by third")

    def test_a_replay_shows_errors_stops_and_records_nothing_after_a_rejection(self):
        server = self.endpoint()
        first, second = [
            self.project.propose(f"Read every {it}.") for it in ["page", "line"]
        ]
        page = self.open(first)
        page.locator("#replay").click()
        expect(page.locator("#errors")).to_contain_text("Too long.")
        page.locator("#stop").click()
        expect(page.locator("main")).to_contain_text("The replay was stopped")

        page.locator("#next").click()
        page.locator("#replay").click()
        expect(page.locator("#errors")).to_be_visible()
        self.project.run(f"reject {second}")
        server.is_open.set()
        while "A replay is running" in page.request.get(page.url).text():
            time.sleep(0.1)
        self.assertEqual(self.project.run(f"show {second}")["scorecards"], [])

        page.goto(page.url.replace(second, first))
        server.is_broken = True
        page.locator("#replay").click()
        expect(page.locator("main [role=alert]")).to_contain_text("No scorecard")
        server.is_broken = False
        self.project.run(f"replay {first}")
        page.reload()
        expect(page.locator(".scorecard")).to_be_visible()
        expect(page.locator("main [role=alert]")).to_have_count(0)

    def test_every_link_of_an_imported_history_leads_to_a_page(self):
        def history(project):
            project.write("skills/old/SKILL.md", skill("old", "Gone by now."))
            project.commit("Add two skills.", "2025-01-10")
            project.write("skills/pdf/SKILL.md", skill("pdf", "Read in February."))
            project.write("skills/pdf/notes.md", "A note.\n")
            project.commit("Read more.", "2025-02-10")
            project.git("mv skills/old skills/new")
            project.commit("Rename.", "2025-03-10")
            project.git("rm -qr skills/new")
            project.commit("Remove.", "2025-04-10")

        self.project = Project(self, history)
        self.project.run("import git .")
        self.project.run(
            f"approve {self.project.propose('Read every page.')} --override Yes."
        )
        page = self.serve()
        base = page.url.removesuffix("inbox")
        seen = set()
        left = {
            "inbox",
            "skills?at=2025-02-20",
            "compare?from=2025-01-20&to=2025-03-20",
        }
        left |= {f"skills?step={step}" for step in range(-3, 3)}
        while left:
            seen.add(address := left.pop())
            reply = page.request.get(base + address)
            self.assertEqual(reply.status, 200, f"{address}: {reply.text()[-600:]}")
            if not address.startswith("export"):
                self.assertNotIn("notice bad", reply.text(), address)
                left |= (
                    set(
                        map(
                            unescape,
                            re.findall('<a [^>]*href="([^#"]+)"', reply.text()),
                        )
                    )
                    - seen
                )
        self.assertGreater(len(seen), 60)

        page.goto(base + "skills?at=2025-02-20")
        page.get_by_role("link", name="pdf").click()
        expect(page.locator("#content pre")).to_contain_text("Read in February.")
        row = page.locator("tr", has_text="Read more.")
        expect(row).to_contain_text(re.compile("2025-02-10.*Example Author.*Imported"))
        row.get_by_role("link", name="diff").click()
        expect(page.locator("main")).to_contain_text("A note.")
        page.goto(base + "skills")
        page.locator("#slider").press("Home")
        expect(page.locator("tbody a")).to_have_text(["old", "pdf"])
        for since, until, commits in [("1d", "", 0), ("2025-02-01", "2025-03-31", 2)]:
            page.goto(base + f"audit?since={since}&until={until}")
            expect(page.locator("tbody tr", has_text="Imported by")).to_have_count(
                commits
            )


if __name__ == "__main__":
    unittest.main()
