"""Clicks through the review page in headless Chromium, then checks the ledger and the disk."""

import unittest

from page_case import PageCase
from playwright.sync_api import expect
from project import skill

HOSTILE = "<script>window.ran = 1</script><img src=x onerror='window.ran = 1'>"
RUNNER = """\
import json, sys
text = json.load(sys.stdin)["skill"]["text"]
print(json.dumps({"output": "all" if "every" in text else "some"}))
"""


class ReviewPage(PageCase):
    def test_approve_then_roll_back(self):
        self.project.score(self.project.propose("Read every page."), better=16)
        page = self.open("c-1")
        expect(page.locator("ins")).to_have_text(["every"])
        expect(page.locator("del")).to_have_text(["the first"])
        expect(page.locator(".cases rect")).to_have_count(20)
        expect(page.locator(".scorecard")).to_contain_text("tools stubbed")
        expect(page.locator("#override")).to_be_disabled()
        page.locator("#approve").click()
        expect(page.locator(".heading .badge")).to_have_text("Promoted")
        self.assertEqual(
            self.project.last_decision(), ("approve", "example", "web", None)
        )
        self.assertEqual(self.project.body(), "Read every page.")

        page.get_by_label("Reason").fill("Too slow.")
        page.locator("#ask_rollback").click()
        expect(page.locator("del")).to_have_text(["every"])
        page.locator("#rollback").click()
        expect(page.locator(".notice.good")).to_contain_text("Rolled back")
        self.assertEqual(
            self.project.last_decision(), ("rollback", "example", "web", "Too slow.")
        )
        self.assertEqual(self.project.body(), "Read the first page.")

    def test_an_override_needs_a_reason_and_works_by_keyboard(self):
        page = self.open(self.project.propose("Read every page."))
        expect(page.locator("#approve")).to_be_disabled()
        expect(page.locator("#approve-why")).not_to_be_empty()
        page.get_by_label("Reason").fill("  ")
        expect(page.locator("#override")).to_be_disabled()
        page.keyboard.type("An outage.\nEvals to follow.")
        self.press(page, "Alt+o")
        expect(page.locator(".heading .badge")).to_have_text("Promoted")
        reason = "An outage.\nEvals to follow."
        self.assertEqual(
            self.project.last_decision(), ("override", "example", "web", reason)
        )
        self.assertEqual(self.project.body(), "Read every page.")

    def test_reject(self):
        page = self.open(self.project.propose("Read nothing."))
        page.get_by_label("Reason").fill("No.")
        page.locator("#reject").click()
        expect(page.locator(".heading .badge")).to_have_text("Rejected")
        self.assertEqual(
            self.project.last_decision(), ("reject", "example", "web", "No.")
        )
        self.assertEqual(self.project.body(), "Read the first page.")

    def test_replay_shows_what_it_will_run_and_then_its_scorecard(self):
        page = self.open(self.project.propose("Read every page."))
        expect(page.locator("#replay")).to_be_disabled()
        self.project.write("run.py", RUNNER)
        self.project.write("evoledger-replay.yaml", "command: python3 run.py\n")
        cases = "".join(f"q{n},Question {n},all\n" for n in range(10))
        self.project.write("cases.csv", "id,input,equals\n" + cases)
        self.project.run("cases freeze pdf cases.csv")
        page.get_by_role("button", name="Show the latest").click()
        expect(page.locator("#replay-why")).to_contain_text("python3 run.py")
        page.get_by_role("button", name="Trust and run replay").click()
        expect(page.locator(".verdict b")).to_have_text("Accept")
        expect(page.locator("#approve")).to_be_enabled()
        self.assertEqual(self.project.run("show c-1")["verdict"], "accept")
        self.assertEqual(self.project.body(), "Read the first page.")

    def test_a_hand_edit_blocks_a_rollback(self):
        self.project.run(
            f"approve {self.project.propose('Read every page.')} --override Yes."
        )
        page = self.open("c-1")
        self.project.write("skills/pdf/SKILL.md", skill("pdf", "By hand."))
        page.get_by_label("Reason").fill("Undo it.")
        page.locator("#ask_rollback").click()
        expect(page.locator("main [role=alert]")).to_contain_text("was edited on disk")
        expect(page.get_by_label("Reason")).to_have_value("Undo it.")
        expect(page.locator("#ask_rollback")).to_be_disabled()
        expect(page.locator("#ask_rollback-why")).to_contain_text("was edited on disk")
        page.get_by_role("link", name="Skills", exact=True).click()
        expect(page.locator("tbody")).to_contain_text("Edited by hand")
        self.assertEqual(self.project.last_decision()[0], "override")
        self.assertEqual(self.project.body(), "By hand.")

    def test_a_past_state_and_a_comparison(self):
        first = self.project.run("skills")[0]["hash"]
        self.project.run(
            f"approve {self.project.propose('Read every page.')} --override Yes."
        )
        page = self.serve()
        page.get_by_role("link", name="Skills", exact=True).click()
        expect(page.locator(".hash")).not_to_have_attribute("title", first)
        page.locator("#slider").press("Home")
        expect(page.locator(".hash")).to_have_attribute("title", first)
        page.get_by_label("Go to a moment").fill("last Tuesday")
        page.keyboard.press("Enter")
        expect(page.locator("main [role=alert]")).to_contain_text("last Tuesday")
        page.get_by_label("Go to a moment").fill("2")
        page.keyboard.press("Enter")
        page.get_by_role("link", name="Compare with now").click()
        expect(page.locator("ins")).to_have_text(["every"])
        self.assertEqual(self.project.body(), "Read every page.")

    def test_the_inbox_follows_the_command_line_and_filters(self):
        page = self.serve()
        self.project.propose("Read every page.")
        expect(page.locator("#waiting li")).to_contain_text("not scored")
        self.project.score("c-1", better=16)
        expect(page.locator("#waiting li")).to_contain_text("accept +0.80")
        expect(page.locator(".tile b")).to_have_text(["1", "0", "0"])
        page.get_by_label("Verdict").select_option("reject")
        page.get_by_role("button", name="Filter").click()
        expect(page.locator(".tile b")).to_have_text(["0", "0", "0"])

    def test_an_approval_is_tied_to_the_evidence_on_screen(self):
        page = self.open(self.project.propose("Read every page."))
        page.get_by_label("Reason").fill("Looks harmless.")
        self.project.score("c-1", better=1)
        expect(page.locator("#changed")).to_be_visible()
        expect(page.locator(".scorecard")).to_have_count(0)
        page.locator("#override").click()
        expect(page.locator("main [role=alert]")).to_contain_text(
            "has changed since you looked"
        )
        expect(page.locator(".scorecard")).to_have_count(1)
        self.assertEqual(self.project.run("show c-1")["status"], "pending_review")
        page.locator("#override").click()
        expect(page.locator(".heading .badge")).to_have_text("Promoted")

    def test_someone_elses_decision_moves_no_button_and_takes_no_text(self):
        self.project.score(self.project.propose("Read every page."), better=16)
        page = self.open("c-1")
        page.get_by_label("Reason").fill("Looks good.")
        place = page.locator("#approve").bounding_box()
        self.project.run("approve c-1")
        expect(page.locator("#changed")).to_be_visible()
        self.assertEqual(page.locator("#approve").bounding_box(), place)
        page.locator("#approve").click()
        expect(page.locator("main [role=alert]")).to_contain_text("c-1")
        expect(page.get_by_label("Reason")).to_have_value("Looks good.")
        self.assertEqual(
            self.project.last_decision(), ("approve", "example", "script", None)
        )

    def test_a_second_person_carries_a_motion(self):
        self.project.run("member add second --role reviewer")
        self.project.run("policy set * --approvals 2 --as example")
        self.project.run("archive pdf --motion --as second")
        page = self.serve("--as", "example")
        page.get_by_role("link", name="Archive m-1").click()
        page.get_by_role("button", name="Agree").click()
        expect(page.locator(".heading .badge")).to_have_text("Carried")
        expect(page.locator("section.card")).to_contain_text("archive skills/pdf")
        self.assertFalse((self.project.dir / "skills/pdf").exists())

    def test_markup_in_a_skill_or_a_reason_is_only_text(self):
        self.project.write("drafts/pdf/<b onclick=x>.md", HOSTILE)
        page = self.open(
            self.project.propose(HOSTILE + "\u202e", f'--rationale "{HOSTILE}"')
        )
        expect(page.locator("#changes")).to_contain_text(HOSTILE + r"\u{202e}")
        page.get_by_label("Reason").fill("</textarea>" + HOSTILE)
        page.get_by_label("Why the high risk is acceptable").fill(HOSTILE)
        page.locator("#override").click()
        for link in ["the skill's history", "diff", "Audit"]:
            expect(page.locator("main")).to_contain_text(HOSTILE)
            expect(page.locator("main script, main img, [onclick]")).to_have_count(0)
            self.assertIsNone(page.evaluate("window.ran"))
            page.get_by_role("link", name=link, exact=True).click()
        expect(page.locator("tbody")).to_contain_text(HOSTILE)

    def test_an_auditor_pages_filters_exports_and_sees_damage(self):
        for number in range(55):
            self.project.write(
                f"skills/s{number}/SKILL.md", skill(f"s{number}", "New.")
            )
        self.project.run("record --reason Imported.")
        page = self.open(self.project.propose("Read every page."), "--read-only")
        expect(page.locator(".decide button:enabled")).to_have_count(0)
        page.get_by_role("link", name="Audit").click()
        expect(page.locator("#verification .badge")).to_have_text("Verified")
        page.get_by_label("Action").select_option(label="Outside edits")
        page.get_by_role("button", name="Filter").click()
        page.get_by_role("link", name="Older").click()
        expect(page.locator("tbody tr")).to_have_count(5)
        with page.expect_download() as download:
            page.get_by_role("link", name="CSV").click()
        self.assertEqual(download.value.path().read_text().count("Imported."), 55)
        self.assertIn(
            "only record, drift; rows: 55; head:", download.value.path().read_text()
        )
        expect(page.locator("#no-bundle")).to_be_visible()

        self.project.lose_blobs("every page")
        page.get_by_role("button", name="Verify again").click()
        expect(page.locator("#verification .badge")).to_have_text("Failed")
        expect(page.get_by_label("Action")).to_have_value("record,drift")
        page.get_by_role("link", name="Machines").click()
        expect(page.locator("#damage")).to_be_visible()

    def test_enter_on_a_ticked_row_opens_it_and_decides_nothing(self):
        self.project.propose("Read every page.")
        page = self.serve()
        page.get_by_label("Tick c-1").check()
        self.press(page, "Enter")
        expect(page.locator(".heading .badge")).to_have_text("Pending replay")

    def test_back_leaves_a_button_on_if_its_reason_is_still_there(self):
        page = self.open(self.project.propose("Read every page."))
        page.get_by_label("Reason").fill("Looks fine.")
        page.get_by_role("link", name="the skill's history").click()
        page.go_back()
        expect(page.get_by_label("Reason")).to_have_value("Looks fine.")
        expect(page.locator("#override")).to_be_enabled()

    def test_the_inbox_says_what_stands_in_a_candidates_way(self):
        self.project.run("member add second --role reviewer")
        self.project.run("policy set * --approvals 2 --as example")
        self.project.propose("Read every page.", "--as second")
        self.project.run("approve c-1 --override Fine. --as example")
        page = self.serve("--as", "example")
        expect(page.locator("#waiting li")).to_contain_text(
            "1 of 2 approvals, yours included"
        )
        self.project.write("skills/pdf/SKILL.md", skill("pdf", "By hand."))
        self.project.write("skills/new/SKILL.md", skill("new", "Unreviewed."))
        page.reload()
        expect(page.locator("#waiting li")).to_contain_text(
            "blocked, since pdf was edited"
        )
        page.get_by_role("link", name="Skills", exact=True).click()
        page.get_by_role("link", name="new").click()
        expect(page.locator(".diff")).to_contain_text("Unreviewed.")

    def test_sixty_candidates_over_twenty_skills_take_at_most_70_clicks_or_keys(self):
        names = [f"s{number}" for number in range(20)]
        for name in names:
            self.project.write(f"skills/{name}/SKILL.md", skill(name, "Old."))
        self.project.run("record --reason New.")
        self.project.run("policy set * --rule review")
        for version in "ABC":
            for name in names:
                self.project.propose(version, name=name)
        page = self.serve()
        steps = ["j", "Enter"]
        for key in steps:
            page.keyboard.press(key)
        for left in range(60, 0, -1):
            expect(page.locator(".steps")).to_contain_text(
                f"{left - 1} more" if left > 1 else "Inbox"
            )
            page.wait_for_load_state()
            if left % 3 == 0:
                expect(page.locator("#approve-why")).to_contain_text("will be stale")
                page.get_by_label("Reason").fill("The best of three.")
            steps.append("Alt+a" if left % 3 == 0 else "Alt+r")
            with page.expect_navigation():
                self.press(page, steps[-1])
        statuses = [it["status"] for it in self.project.run("list --all")]
        self.assertEqual(statuses, ["promoted"] * 20 + ["rejected"] * 40)
        self.assertLessEqual(len(steps), 70)

    def test_no_page_overflows_a_narrow_screen(self):
        self.project.score(
            self.project.propose("Read every page" + "s" * 300), better=16
        )
        page = self.serve()
        page.set_viewport_size({"width": 360, "height": 700})
        base = page.url.removesuffix("inbox")
        for address in ["inbox", "candidate?id=c-1", "skills", "skill?id=pdf", "audit"]:
            page.goto(base + address)
            self.assertEqual(
                page.evaluate("document.documentElement.scrollWidth"), 360, address
            )


if __name__ == "__main__":
    unittest.main()
