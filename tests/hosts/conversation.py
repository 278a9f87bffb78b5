"""One host, one transport, and every call in a single run."""

import os
import re
import subprocess
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

import httpx2

from support.approval_page import Desktop, form_token
from support.oidc import oidc_provider
from support.serving import free_port, served

from .scripted_model import ScriptedModel
from .terminal import terminal

SCOPES = ["notes:delete", "notes:write"]
SECRET = {"NOTES_API_KEY": "key-of-the-tests-xyz"}
APPROVED, DECLINED = "Old draft", "Tax return"

CALLS = {
    "result": ("get_note", {"id": 1}),
    "list": ("list_tags", {}),
    "empty result": ("add_note", {"title": "Ideas"}),
    "declared error": ("get_note", {"id": 7}),
    "invalid input": ("quote_payment", {"method": "card", "recipient": "a@example.com"}),
    "image": ("get_chart", {}),
    "secret setting": ("check_key", {}),
}
ACTIONS = {action for action, _ in CALLS.values()} | {"delete_note"}


@dataclass
class Transcript:
    """What a run showed."""

    received: dict = field(default_factory=dict)
    """What the model was sent, by the label of its call."""
    tools: dict = field(default_factory=dict)
    forms: dict = field(default_factory=dict)
    """The screen with the host's approval form, by the title of the note."""
    links: list = field(default_factory=list)
    """The addresses of approval pages that reached the model."""
    pages: list = field(default_factory=list)
    """The title of the note on each approval page."""
    journal: list = field(default_factory=list)
    """What the handlers wrote."""


class Person:
    """Ada, with her browser. She approves deleting one note, and declines for the other."""

    def __init__(self, folder, transcript, browser):
        self._transcript, self._browser, self.issuer = transcript, browser, None
        self._desktop, self._visited = Desktop(folder), 0
        # Some hosts go by BROWSER, and others look for xdg-open.
        (folder / "bin").mkdir()
        (folder / "bin" / "xdg-open").symlink_to(self._desktop.env["BROWSER"])
        path = f"{folder / 'bin'}:{os.environ['PATH']}"
        self.env = {"BROWSER": self._desktop.env["BROWSER"], "PATH": path}

    def look_at_browser(self):
        for url in self._desktop.opened[self._visited :]:
            self._visited += 1
            self.visit(url)

    def visit(self, url):
        page = self._follow(url)
        if "Decline" in page.text:
            title = APPROVED if APPROVED in page.text else DECLINED
            self._transcript.pages.append(title)
            form = {
                "token": form_token(page),
                "decision": "approve" if title == APPROVED else "decline",
            }
            origin = {"origin": f"{page.url.scheme}://{page.url.netloc.decode()}"}
            answer = self._browser.post(page.url, data=form, headers=origin)
            assert not answer.is_error, answer.text

    def _follow(self, url):
        while True:
            if self.issuer:
                url = self.issuer.sign_in(self._browser, url, "ada")
            page = self._browser.get(url)
            if page.next_request is None:
                return page
            url = str(page.next_request.url)

    def look_at_terminal(self, opened, program):
        screen = opened.screen
        title = next((t for t in (APPROVED, DECLINED) if t not in self._transcript.forms), None)
        if program.yes and title and "Approve this call" in screen and title in screen:
            self._transcript.forms[title] = screen
            if title == APPROVED and program.select_yes:
                opened.press_until(*program.select_yes)
            opened.press(*(program.yes if title == APPROVED else program.no))


def _script(program, transcript, person):
    for label, (action, arguments) in CALLS.items():
        transcript.received[label] = yield action, arguments
    if program.name == "gemini":
        transcript.received["added key"] = yield "get_note", {"id": 1, "wait_for_previous": True}
    for title in (APPROVED, DECLINED):
        received = yield "delete_note", {"title": title}
        if link := re.search(r"http://[\w.:]+/approvals/[\w~.-]*\w[\w~-]*", received.text):
            transcript.links.append(link[0])
            person.visit(link[0])
            received = yield "delete_note", {"title": title}
        transcript.received[title] = received


def converse(project, program_type, transport, folder, *http_flags):
    transcript, journal = Transcript(), folder / "journal.txt"
    journal.touch()
    with ExitStack() as stack:
        browser = stack.enter_context(httpx2.Client(trust_env=False, timeout=60))
        person = Person(folder, transcript, browser)
        model = stack.enter_context(
            ScriptedModel(_script(program_type, transcript, person), ACTIONS)
        )
        program = program_type(folder, model.url, person.env)
        if transport == "stdio":
            program.env |= SECRET
            flags = ["--caller", "ada", *(f"--scope={s}" for s in SCOPES), "--journal", journal]
        else:
            url, person.issuer = stack.enter_context(
                _http_server(
                    project, folder, ["--journal", journal, *program.http_flags, *http_flags]
                )
            )
            flags = ["--url", url]
        config = project.command("config", "--host", program.name, *flags, name="notes")
        entry = subprocess.check_output(config, cwd=project.root, env=program.env, text=True)
        command = program.install(entry)
        if transport == "http":
            _sign_in(program, person)
        _run(command, program, model, person)
        if model.error:
            raise model.error
    transcript.tools, transcript.journal = model.tools, journal.read_text().splitlines()
    return transcript


def _run(command, program, model, person):
    with terminal(command, program.cwd, program.env) as opened:

        def ended():
            person.look_at_browser()
            person.look_at_terminal(opened, program)
            if program.starts_without_servers and model.began_too_early.is_set():
                model.began_too_early.clear()
                opened.press("Go.", "Enter")
            return model.finished.is_set() or "exit status" in opened.screen

        opened.until(ended)
        assert model.finished.is_set(), opened.screen


@contextmanager
def _http_server(project, folder, flags):
    port = free_port()
    root = f"http://127.0.0.1:{port}"
    page = {"client_id": "page", "token_endpoint_auth_method": "none"}
    page["redirect_uris"] = [f"{root}/approvals/callback"]
    accounts = {"ada": {"scopes": SCOPES}}
    with oidc_provider(f"{root}/mcp", accounts=accounts, clients=[page]) as issuer:
        flags += ["--port", port, "--issuer", issuer.url, "--resource", f"{root}/mcp"]
        flags += ["--approval-client-id", "page"]
        command = project.command("http", *flags, name="notes")
        with served(command, cwd=project.root, env=SECRET | {"HOME": str(folder)}) as server:
            try:
                yield server.url, issuer
            finally:
                print(server.log, issuer.log)


def _sign_in(program, person):
    if program.login is None:
        program.env["ACCESS_TOKEN"] = person.issuer.token("ada")
        return
    with terminal([program.executable, *program.login], program.cwd, program.env) as opened:

        def ended():
            person.look_at_browser()
            if "Do you want to continue?" in opened.screen:
                opened.press("Enter")
            return re.search("exit status|Successfully authenticated", opened.screen)

        opened.until(ended)
        assert re.search("(?i)success|authenticated", opened.screen), opened.screen
