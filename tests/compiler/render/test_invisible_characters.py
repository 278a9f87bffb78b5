"""What a reviewer cannot see is escaped in every file that Actionspec writes."""

import json
import sys
import unicodedata

import pytest
from actionspec.jsontext import INVISIBLE

from actionspec_codegen.render import render
from support.project import spec_of


@pytest.mark.parametrize("hidden", "\U000e0041\u2060\u3164\u202e\ufe0f\u00ad\x1b\u2800")
def test_no_generated_file_or_stub_holds_one_raw(hidden):
    text = json.dumps(f"a{hidden}b", ensure_ascii=False).replace(hidden, f"\\U{ord(hidden):08x}")
    package = render(
        spec_of(f"""
        server: {{title: {text}, instructions: {text}}}
        types: {{Kind: {{enum: [{text}, c], description: {text}}}}}
        errors: {{Bad: {{message: {text}}}}}
        actions:
          act:
            description: {text}
            caller: anyone
            readOnly: true
            input: {{{text}: {{type: Kind, default: {text}}}}}
            errors: [Bad]
        """)
    )
    files = {**package.generated, **{name: stub() for name, stub in package.stubs.items()}}
    assert [name for name, content in files.items() if hidden in content] == []
    assert json.dumps(hidden)[1:7] in files["README.md"]
    assert "a\\" in files["handlers/act.py"]


def test_the_list_covers_every_control_format_character_and_unusual_space():
    characters = map(chr, range(sys.maxunicode + 1))
    unseen = [c for c in characters if unicodedata.category(c) in ("Cc", "Cf", "Zl", "Zp", "Zs")]
    assert [c for c in unseen if not INVISIBLE.match(c)] == ["\n", " "]


@pytest.mark.slow
def test_the_command_lines_help_escapes_them_too(project):
    about = 'description: "a\\u2060b"'
    action = f"{about}, caller: anyone, readOnly: true, input: {{x: {{type: string, {about}}}}}"
    project.build(f"actions: {{act: {{{action}}}}}")
    assert project.run(*project.command("call", "act", "--help")).stdout.count("a\\u2060b") == 2
