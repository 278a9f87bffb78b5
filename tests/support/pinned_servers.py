"""Real MCP servers from the packages that `make tools` pins, and the tools that they list.

They only list their tools. Their telemetry and update checks are off, and each URL that they are
given is a mock on loopback.
"""

import contextlib
import json
import os
import shlex
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from unittest.mock import patch

from actionspec_codegen.sources.live import fetch_listing

from .needs import program
from .node import node, npm_package
from .upstream import MockUpstream


def atlassian(url):
    settings = {"FASTMCP_CHECK_FOR_UPDATES": "off", "FASTMCP_SHOW_SERVER_BANNER": "false"}
    settings |= {"PYTHON_DOTENV_DISABLED": "1", "TRANSPORT": "stdio", "TOOLSETS": "all"}
    for product in ("JIRA", "CONFLUENCE"):
        settings |= {f"{product}_URL": url, f"{product}_PERSONAL_TOKEN": "none"}
    return [program("mcp-atlassian")], settings


def chrome(package_name, url):
    package = npm_package(package_name)
    script = json.loads((package / "package.json").read_bytes())["bin"]["chrome-devtools-mcp"]
    flags = ["--no-usage-statistics", "--no-performance-crux", f"--browser-url={url}"]
    switches = ("CHROME_DEVTOOLS_MCP_NO_USAGE_STATISTICS", "CHROME_DEVTOOLS_MCP_NO_UPDATE_CHECKS")
    return [node(), str(package / script), *flags], dict.fromkeys(switches, "1")


SERVERS = {
    "atlassian": atlassian,
    "chrome": partial(chrome, "chrome-devtools-mcp"),
    "chrome_0_26": partial(chrome, "chrome-devtools-mcp-0.26.0"),
}


@cache
def listing(name):
    with MockUpstream() as api, tempfile.TemporaryDirectory() as home, contextlib.chdir(home):
        command, settings = SERVERS[name](api.url)
        # In a thread, since it runs an event loop and the test may be in one already.
        with patch.dict(os.environ, settings, HOME=home), ThreadPoolExecutor() as threads:
            found = threads.submit(fetch_listing, command=shlex.join(command), timeout=120).result()
    assert api.requests == []
    return found
