"""A test that has a project, and opens its review page in headless Chromium."""

import shutil
import subprocess
import unittest

from playwright.sync_api import expect, sync_playwright
from project import Project


class PageCase(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        expect.set_options(timeout=30_000)
        cls.browser = cls.enterClassContext(sync_playwright()).chromium.launch(
            executable_path=shutil.which("chromium"),
            args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
        )
        cls.addClassCleanup(cls.browser.close)

    def setUp(self):
        self.project = Project(self)

    def serve(self, *options):
        command, project = ["evoledger", "serve", *options], self.project
        server = subprocess.Popen(
            command, cwd=project.dir, env=project.env, stdout=subprocess.PIPE
        )
        self.enterContext(server)
        self.addCleanup(server.kill)
        page = self.enterContext(self.browser.new_context()).new_page()
        self.problems = []
        page.on("pageerror", lambda error: self.problems.append(str(error)))
        page.on(
            "console",
            lambda m: "Content Security" in m.text and self.problems.append(m.text),
        )
        self.addCleanup(lambda: self.assertEqual(self.problems, []))
        page.goto(server.stdout.readline().decode().strip())
        return page

    def press(self, page, keys):
        """Presses a key that decides, without waiting for the page's buttons to settle."""
        page.evaluate("document.getAnimations().forEach((it) => it.finish())")
        page.keyboard.press(keys)

    def open(self, candidate, *options):
        page = self.serve(*options)
        page.get_by_role("link", name=f"pdf {candidate}").click()
        return page
