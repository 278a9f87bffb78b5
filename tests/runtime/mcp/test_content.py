"""Text, files and images, as each MCP revision and pydantic-ai get them."""

import pytest
from actionspec.testing import REVISIONS, Harness
from actionspec.toolkit import Toolkit
from actionspec.toolkit.pydantic_ai import ActionToolset
from mcp.types import CallToolResult
from pydantic_ai import Agent
from pydantic_ai.messages import BinaryContent, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from support.project import Project

pytestmark = pytest.mark.anyio

SPEC = """
server: {instructions: Be brief.}
types: {Whatever: {type: any, description: Whatever it is.}}
x-open: &open {description: D., caller: anyone, readOnly: true, input: {code: string}}
actions:
  text: {<<: *open, deprecated: Use fields., success: text}
  file: {<<: *open, success: file}
  fields: {<<: *open, success: {count?: integer, patch?: text, picture?: image}}
  any: {<<: *open, success: Whatever}
  key: {<<: *open, success: {id: integer, token: {type: string, secret: true}}}
"""
HANDLER = """
from actionspec import Audio, File, Image
PNG = Image(data=b"png", mime_type="image/png")
async def handle(input, ctx):
    return eval(input.code)
"""
PNG = {"data": "cG5n", "mimeType": "image/png"}
IMAGE = {"type": "image", **PNG}


def text(words, field=None):
    return {"type": "text", "text": words} | field_of(field)


def field_of(name):
    return {"_meta": {"actionspec/field": name}} if name else {}


def embedded(uri, media_type, **rest):
    return {"type": "resource", "resource": {"uri": uri, "mimeType": media_type, **rest}}


# The action, what its handler returns, the content blocks, and the plain JSON that they stand for.
BLOCKS = [
    ("text", """'"a"\\n'""", [text('"a"\n')], '"a"\n'),
    ("text", "'null'", [text("null")], "null"),
    ("text", "''", [text("")], ""),
    ("fields", "{'patch': '1'}", [text("1", "patch")], {"patch": "1"}),
    ("fields", "{'patch': 'null'}", [text("null", "patch")], {"patch": "null"}),
    ("fields", "{}", [text("{}")], {}),
    (
        "fields",
        "{'picture': PNG, 'patch': 'p', 'count': 1}",
        [text('{"count":1}'), text("p", "patch"), IMAGE | field_of("picture")],
        {"count": 1, "patch": "p", "picture": PNG},
    ),
    (
        "file",
        "File(data='é'.encode(), mime_type='text/csv', name='a/b.csv')",
        [embedded("attachment:///a%2Fb.csv", "text/csv", text="é")],
        {"data": "w6k=", "mimeType": "text/csv", "name": "a/b.csv"},
    ),
    (
        "file",
        "File(data=b'\\xe9', mime_type='text/csv')",
        [embedded("attachment:///", "text/csv", blob="6Q==")],
        {"data": "6Q==", "mimeType": "text/csv"},
    ),
    (
        "file",
        "File(data=b'', mime_type='application/pdf', uri='x://a', name='A')",
        [embedded("x://a", "application/pdf", blob="", _meta={"actionspec/name": "A"})],
        {"data": "", "mimeType": "application/pdf", "name": "A", "uri": "x://a"},
    ),
    (
        "file",
        "File(uri='x://a')",
        [{"type": "resource_link", "name": "x://a", "uri": "x://a"}],
        {"uri": "x://a"},
    ),
    ("any", "PNG", [IMAGE], PNG),
    ("any", "[PNG]", [IMAGE], [PNG]),
    (
        "any",
        "['2', None, {'a': 1}, Audio(data=b'', mime_type='audio/wav')]",
        [
            text("2"),
            text("null"),
            text('{"a":1}'),
            {"type": "audio", "data": "", "mimeType": "audio/wav"},
        ],
        ["2", None, {"a": 1}, {"data": "", "mimeType": "audio/wav"}],
    ),
]


@pytest.fixture(scope="module")
def media(tmp_path_factory):
    names = ("text", "file", "fields", "any", "key")
    handlers = {name: HANDLER.replace("handle", name) for name in names}
    return Project(tmp_path_factory.mktemp("media")).build(SPEC, handlers=handlers)


@pytest.mark.parametrize("revision", REVISIONS)
async def test_text_and_files_are_content_blocks_and_nothing_else(media, revision):
    async with Harness(media.server, revision=revision) as host:
        tools = await host.list_tools()
        assert [name for name, tool in tools.items() if "outputSchema" in tool] == ["key"]
        assert tools["text"]["description"] == "D.\n\nDeprecated: Use fields."
        for action, code, blocks, value in BLOCKS:
            reply = await host.call(action, {"code": code})
            CallToolResult.model_validate(reply.result)
            assert (reply.result["content"], reply.value) == (blocks, value)
            assert "structuredContent" not in reply.result, code


@pytest.mark.parametrize("revision", REVISIONS)
async def test_under_any_a_string_is_bare_and_a_lookalike_of_an_image_is_json(media, revision):
    async with Harness(media.server, revision=revision) as host:
        for words in ('say "hi"', "null"):
            result = (await host.call("any", {"code": repr(words)})).result
            assert result["content"] == [text(words)]
            assert result.get("structuredContent", words) == words
        assert (await host.call("any", {"code": repr(PNG)})).result["structuredContent"] == PNG


async def test_a_toolkit_gives_the_same_blocks_and_a_text_without_base64(media):
    async with Toolkit(media.server()) as tools:
        for action, code, blocks, _ in BLOCKS:
            assert (await tools.call(action, {"code": code})).content == blocks
        result = await tools.call("fields", {"code": "{'picture': PNG, 'patch': 'p', 'count': 1}"})
        key = await tools.call("key", {"code": "{'id': 1, 'token': 'abc' + 'def'}"})
    assert (result.text, result.value.picture.data) == (
        '{"count":1}\np\n[image: image/png]',
        b"png",
    )
    assert (key.value.token, repr(key)) == ("abcdef", "ToolResult(value={'id': 1, 'token': '***'})")
    assert tools.anthropic_tools()[-1]["description"].endswith("Deprecated: Use fields.")


@pytest.mark.parametrize(
    ("action", "code", "expected"),
    [
        ("text", "'a\\nb'", "a\nb"),
        ("any", "PNG", ("image/png", b"png")),
        ("fields", "{'count': 1, 'picture': PNG}", ['{"count":1}', ("image/png", b"png")]),
        ("file", "File(data=b'%', mime_type='application/pdf')", ("application/pdf", b"%")),
        ("file", "File(data=b'a,b', mime_type='text/csv')", "a,b"),
        (
            "file",
            "File(data=b'PK', mime_type='application/zip', name='a.zip')",
            "[resource: application/zip, attachment:///a.zip]",
        ),
        ("file", "File(uri='https://example.com/a')", "[resource_link: https://example.com/a]"),
    ],
)
async def test_pydantic_ai_gets_binary_content_and_the_instructions(media, action, code, expected):
    returned = []

    def model(messages, info):
        assert info.instructions == "Be brief."
        if len(messages) == 1:
            return ModelResponse([ToolCallPart(action, {"code": code})])
        returned.append(messages[-1].parts[0].content)
        return ModelResponse([TextPart("Done.")])

    def plain(part):
        if isinstance(part, list):
            return list(map(plain, part))
        return (part.media_type, part.data) if isinstance(part, BinaryContent) else part

    await Agent(FunctionModel(model), toolsets=[ActionToolset(Toolkit(media.server()))]).run("Go.")
    assert plain(returned) == [expected]
