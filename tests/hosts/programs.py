"""The hosts under test: where each wants its entry, and how it is pointed at the scripted model.

Each has an empty home, with its telemetry and updates off. Each is told to allow the server's tools,
so that the only questions are the server's own.
"""

import json
import os
import subprocess
from pathlib import Path

from support.needs import ROOT, lacking

MODULES = ROOT / ".tools" / "hosts" / "node_modules"
AGENTS_PYTHON = ROOT / ".tools" / "openai-agents" / "bin" / "python"
_KEY = "not-a-real-key-0123456789abcdefghij"


class Program:
    login = None
    """The arguments of its sign-in command, if it has one."""
    http_flags = ()
    """What `config` says that the server needs for this host."""
    starts_without_servers = False
    yes = no = None
    """The keys that answer an approval form, if it can show one."""
    select_yes = None
    """A key to press before `yes`, and what the screen shows once the host has taken it."""

    def __init__(self, folder, model_url, env):
        self.home, self.cwd, self.model_url = folder / "home", folder / "cwd", model_url
        self.home.mkdir()
        self.cwd.mkdir()
        self.env = {name: os.environ[name] for name in ("LANG", "TMPDIR")}
        self.env |= {"HOME": str(self.home), "DO_NOT_TRACK": "1", **env}

    @classmethod
    def version(cls):
        return json.loads((MODULES / cls.package / "package.json").read_bytes())["version"]

    @property
    def executable(self):
        found = next(MODULES.glob(self.path), None)
        return found or lacking(f"{self.package} is not installed; `make hosts` installs it")


def _write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")


class ClaudeCode(Program):
    name, title, package = "claude-code", "Claude Code", "@anthropic-ai/claude-code"
    path = "@anthropic-ai/claude-code-linux-*/claude"
    login = ("mcp", "login", "Acme-Notes")
    starts_without_servers = True
    yes, no = ("Space", "Down", "Enter"), ("Down", "Right", "Enter")

    def install(self, entry):
        _write(self.cwd / ".mcp.json", entry)
        state = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [_KEY[-20:]]},
            "projects": {str(self.cwd): {"hasTrustDialogAccepted": True}},
        }
        _write(self.home / ".claude.json", state)
        settings = {
            "enableAllProjectMcpServers": True,
            "permissions": {"allow": ["mcp__Acme-Notes"]},
        }
        _write(self.home / ".claude" / "settings.json", settings)
        self.env |= {
            "ANTHROPIC_BASE_URL": self.model_url,
            "ANTHROPIC_API_KEY": _KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
            "ENABLE_TOOL_SEARCH": "false",
        }
        return [self.executable, "--permission-mode", "default", "Go."]


class Codex(Program):
    name, title, package = "codex", "Codex", "@openai/codex"
    path = ".bin/codex"
    login = ("mcp", "login", "Acme-Notes")
    yes = no = ("Enter",)
    select_yes = "Up", "\u203a 1. True"

    def install(self, entry):
        settings = f"""
model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false
mcp_oauth_credentials_store = "file"
analytics.enabled = false
features = {{plugins = false, apps = false}}
projects."{self.cwd}".trust_level = "trusted"

[model_providers.scripted]
name = "scripted"
base_url = "{self.model_url}/v1"
env_key = "SCRIPTED_KEY"
wire_api = "responses"
"""
        _write(self.home / ".codex" / "config.toml", f"{settings}\n{entry}")
        self.env["SCRIPTED_KEY"] = _KEY
        allow = 'mcp_servers.Acme-Notes.default_tools_approval_mode="approve"'
        return [self.executable, "--config", allow, "Go."]


class UnattendedClaudeCode(ClaudeCode):
    starts_without_servers = False

    def install(self, entry):
        # Without these it would begin before a slow server, and it has only one turn.
        self.env |= {"MCP_CONNECTION_NONBLOCKING": "0", "MCP_CONNECT_TIMEOUT_MS": "90000"}
        return [*super().install(entry), "--print"]


class UnattendedCodex(Codex):
    def install(self, entry):
        executable, *arguments = super().install(entry)
        return [executable, "exec", "--skip-git-repo-check", *arguments]


class GeminiCli(Program):
    name, title, package = "gemini", "Gemini CLI", "@google/gemini-cli"
    path = ".bin/gemini"
    login = ("--prompt-interactive", "/mcp auth Acme-Notes")

    def install(self, entry):
        _write(self.cwd / ".gemini" / "settings.json", entry)
        settings = {
            "security": {
                "auth": {"selectedType": "gemini-api-key"},
                "folderTrust": {"enabled": False},
            },
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "model": {"name": "gemini-2.5-pro", "disableLoopDetection": True},
        }
        _write(self.home / ".gemini" / "settings.json", settings)
        self.env |= {
            "GOOGLE_GEMINI_BASE_URL": self.model_url,
            "GEMINI_API_KEY": _KEY,
            "GEMINI_CLI_NO_RELAUNCH": "true",
            "GEMINI_FORCE_FILE_STORAGE": "true",
        }
        return [self.executable, "--approval-mode", "yolo", "--prompt", "Go."]


class Opencode(Program):
    name, title, package = "opencode", "opencode", "opencode-ai"
    path = "opencode-linux-*64/bin/opencode"
    login = ("mcp", "auth", "Acme-Notes")
    http_flags = ("--require-sign-in",)

    def install(self, entry):
        _write(self.cwd / "opencode.json", entry)
        provider = {
            "npm": "@ai-sdk/anthropic",
            "options": {"baseURL": f"{self.model_url}/v1", "apiKey": _KEY},
            "models": {
                "scripted": {"modalities": {"input": ["text", "image"], "output": ["text"]}}
            },
        }
        settings = {"model": "scripted/scripted", "provider": {"scripted": provider}}
        settings |= {"autoupdate": False, "share": "disabled"}
        _write(self.home / ".config" / "opencode" / "opencode.json", settings)
        downloads = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
        self.env |= {f"OPENCODE_DISABLE_{name}": "1" for name in downloads}
        self.env["npm_config_offline"] = "true"
        return [self.executable, "run", "Go."]


class OpenaiAgents(Program):
    name = title = "openai-agents"

    @classmethod
    def version(cls):
        code = "import importlib.metadata as m; print(m.version('openai-agents'))"
        return subprocess.check_output([AGENTS_PYTHON, "-c", code], encoding="utf-8").strip()

    def install(self, entry):
        _write(self.cwd / "server.json", entry)
        self.env |= {
            "OPENAI_BASE_URL": f"{self.model_url}/v1",
            "OPENAI_API_KEY": _KEY,
            "OPENAI_AGENTS_DISABLE_TRACING": "1",
        }
        return [AGENTS_PYTHON, "-P", Path(__file__).with_name("agent.py")]


PROGRAMS = [ClaudeCode, Codex, GeminiCli, Opencode, OpenaiAgents]
