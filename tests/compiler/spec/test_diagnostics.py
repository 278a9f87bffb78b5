import random
import textwrap

import pytest

from actionspec_codegen.diagnostics import SpecError
from actionspec_codegen.spec import load_specs, read_spec
from support.needs import ROOT
from support.project import spec_of

HEAD = "actions:\n  act:\n    description: Acts.\n    caller: anyone\n    readOnly: true\n"
FALSE_TAG = "{x-discriminator: k, anyOf: [{type: object, properties: {k: {type: string}}}]}"


def field(definition):
    return f"{HEAD}    input:\n      x: {definition}\n"


def error(lines):
    return f"{HEAD}errors:\n  Oops:\n{textwrap.indent(lines, '    ')}\n"


def problems(text):
    with pytest.raises(SpecError) as raised:
        spec_of(text)
    return raised.value.diagnostics


def union(second):
    return (
        f"{HEAD}types:\n  U:\n    by: kind\n    union:\n"
        f"      - fields: {{kind: {{enum: [a]}}}}\n      - {second}\n"
    )


# The spec, the code, the text that the carets start at, and words of the message or the fix.
CASES = [
    (field("strng"), "unknown-type", "strng", "did you mean `string`?"),
    (field("list<str>"), "unknown-type", "str>", "did you mean `string`?"),
    (field("string[]"), "type-syntax", "[]", "`list<string>`"),
    (f"{HEAD}    input: {{x: string[]}}", "syntax", "[]", "`list<string>`"),
    (field("string?"), "type-syntax", "?", "`x?: string`"),
    (field("map<string, integer>"), "type-syntax", ",", "`map<T>`"),
    (field("list[string]"), "type-syntax", "[", "`list<string>`"),
    (field("[string]"), "type-syntax", "[string]", "`list<string>`"),
    (field("string |"), "type-syntax", "", "expected a type"),
    (field(""), "empty-value", "", "a type"),
    (field("{type: string, minLenght: 1}"), "unknown-key", "minLenght", "`minLength`?"),
    (field("{tpye: string}"), "unknown-key", "tpye", "`type`?"),
    (field("{type: string, required: true}"), "unknown-key", "required", "ends in `?`"),
    (field("{type: string, description: Hello, world}"), "unquoted-text", "world", "quote"),
    (field(r"{type: string, pattern: '\<a\>'}"), "bad-pattern", "'", "write `<a>`"),
    (field(r"{type: string, pattern: '[\w-.]'}"), "bad-pattern", "'", r"write `[\w\-.]`"),
    (field(r"{schema: {pattern: '\<'}}"), "bad-pattern", "{pattern", "write `<`"),
    (f"{HEAD}    title: Post to #general", "unquoted-text", "Post", "`#general`, as a comment"),
    ("server:\n  name:\xa0demo\n  version: 1\n", "syntax", "\xa0demo", "non-breaking"),
    (field("{type: string, enum: [a]}"), "type-kind", "type", "drop `type`"),
    (field("{street: string}"), "type-kind", "{street", "under `fields`"),
    (field("{type: list}"), "missing-key", "list", "`items"),
    (field("{type: string, open: true}"), "type-kind", "open", "goes with `fields`"),
    (field("{type: integer, default: many}"), "bad-default", "many", "must be an integer"),
    (field("{type: integer, maximum: 5, default: 6}"), "bad-default", "6", "at most 5"),
    (field("{type: string, default: null}"), "bad-default", "null", "must be a string"),
    (field("{type: date, examples: [2026-01-01, soon]}"), "bad-example", "soon", "a date"),
    (field("{type: number, default: .nan}"), "wrong-value", ".nan", "JSON cannot hold"),
    (field("{type: string, pattern: '(a'}"), "bad-pattern", "'(a'", "does not compile"),
    (field("{type: string, format: datetime}"), "unknown-format", "datetime", "`date-time`?"),
    (field("{type: list<string>, maxLength: 3}"), "idle-constraint", "3", "`maxItems`?"),
    (field("{type: integer, minimum: 2, maximum: 1}"), "empty-range", "1", "no value fits"),
    (field("{type: string, minLength: -1}"), "wrong-value", "-1", "a whole number"),
    (field("{enum: []}"), "empty-value", "[]", "at least one"),
    (field("{enum: [a, b, a]}"), "duplicate-name", "a]", "listed twice"),
    (field("{enum: [1.9, 1.10]}"), "ambiguous-value", "1.10", 'write "1.10"'),
    (field("{schema: {type: text}}"), "bad-schema", "text", "valid JSON Schema"),
    (
        field("{schema: {$ref: 'other.json'}}"),
        "schema-file",
        "'other",
        "cannot read specs/other.json",
    ),
    (field("{schema: {$ref: '#'}}"), "type-cycle", "{$ref", "defined as itself"),
    (field("{schema: {type: integer, default: a}}"), "bad-default", "{schema", "an integer"),
    (field("{schema: {dependencies: {a: [b]}}}"), "bad-schema", "{a:", "`dependentRequired`"),
    (field("{schema: {items: {x-media: text}}}"), "bad-schema", "text", "`image` or `audio`"),
    (
        f"{HEAD}    input: U\ntypes:\n  U: {{schema: {FALSE_TAG}}}",
        "input-root",
        "U",
        "`type: object`",
    ),
    (field("image"), "media-place", "x: image", "whole success"),
    (f"{HEAD}    success: list<image>", "media-place", "list<", "whole success"),
    (field("string\n      x?: string"), "duplicate-name", "x?", "given twice"),
    (field("string\n      x: integer"), "duplicate-key", "x: integer", "given twice"),
    (f"{HEAD}    input: string", "input-root", "string", "wrap it in a field"),
    (f"{HEAD}    output: string", "unknown-key", "output", "`success`?"),
    (f"{HEAD}    errors: [Nope]", "unknown-error", "Nope", "under `errors`"),
    (f"{HEAD}    approval: true", "wrong-value", "true", "never, always, conditional"),
    (f"{HEAD}    rateLimit: 30", "wrong-value", "30", "30/minute"),
    (f"{HEAD}    timeout: 30s", "wrong-value", "30s", "seconds"),
    (HEAD.replace("    caller: anyone\n", ""), "missing-key", "act:", "`caller: anyone`"),
    (HEAD.replace("readOnly", "read_only"), "unknown-key", "read_only", "`readOnly`?"),
    (HEAD.replace("anyone", "{scopes: []}"), "empty-value", "{scopes", "no scope"),
    (HEAD.replace("anyone", "{scopes: ['a b']}"), "wrong-value", "'a b'", "OAuth scope"),
    (HEAD.replace("true", "maybe"), "wrong-value", "maybe", "true or false"),
    (HEAD.replace(" Acts.", ""), "empty-value", "", "give text"),
    (HEAD.replace("Acts.", "Use it: now"), "syntax", ": now", "quotes"),
    (HEAD.replace("    caller", "\tcaller"), "syntax", "\tcaller", "not tabs"),
    (HEAD.replace(": anyone", ":\xa0anyone"), "syntax", "caller", "non-breaking spaces"),
    (field("string\n      \xa0y: string"), "syntax", "\xa0y", "non-breaking spaces"),
    (f"```yaml\n{HEAD}```", "syntax", "```", "Markdown fence"),
    (HEAD.replace("act:", "../act:"), "bad-name", "../act", "letters, digits"),
    (HEAD + HEAD[9:].replace("act:", "Act:"), "name-collision", "Act:", "in Python"),
    (
        HEAD.replace("act:", "getIt:") + HEAD[9:].replace("act:", "getit:"),
        "name-collision",
        "getit",
        "case-insensitive disk",
    ),
    (f"{HEAD}types:\n  a_b: string\n  AB: string", "name-collision", "AB", "in Python"),
    (f"{HEAD}types:\n  date: string", "reserved-name", "date", "built-in type"),
    (f"{HEAD}types:\n  A: A | string", "type-cycle", "A:", "defined as itself"),
    (f"{HEAD}errors:\n  Timeout: {{message: Slow.}}", "reserved-name", "Timeout", "built-in"),
    (error("message: No {idd}.\nfields: {id: integer}"), "unknown-placeholder", "{idd}", "`id`?"),
    (error("message: No.\nsuggestedTool: acts"), "unknown-action", "acts", "`act`?"),
    (error("message: No.\nfields: {message: string}"), "reserved-name", "message: s", "already"),
    (error("message: No.\nstatus: 200"), "wrong-value", "200", "400 to 599"),
    (union("fields: {kind: string}"), "discriminator", "fields", "no required enum field"),
    (union("fields: {kind: {enum: [b, a]}}"), "discriminator", "fields", 'two members have "a"'),
    (f"{HEAD}---\n{HEAD}", "syntax", "actions", "second YAML document"),
    (f"{HEAD}    title: !!python/name:os.system x", "syntax", "!!python", "no YAML tags"),
    (f"{HEAD}    meta: &a {{again: *a}}", "syntax", "*a", "no complete anchor"),
    (f"{HEAD}    title: a\x00b", "syntax", "\x00", "control character"),
    ("server: {name: empty}", "no-actions", "server", "no actions"),
]


@pytest.mark.parametrize(("spec", "code", "at", "words"), CASES, ids=[c[1] for c in CASES])
def test_a_mistake_is_reported_once_at_its_place_with_a_fix(spec, code, at, words):
    [problem] = problems(spec)
    line = problem.place.file.lines[problem.place.line - 1]
    assert problem.code == code
    assert line[problem.place.column - 1 :].startswith(at)
    assert words in f"{problem.message} {problem.fix}"


def test_a_diagnostic_shows_the_line_and_underlines_the_word():
    [problem] = problems(f"{HEAD}    success: Isue\ntypes:\n  Issue: string\n")
    assert str(problem) == (
        "specs/demo.yaml:6:14: error[unknown-type]: no type is named `Isue`\n"
        "    6 |     success: Isue\n"
        "      |              ^^^^ did you mean `Issue`?"
    )


def test_a_type_definition_given_as_a_success_is_explained():
    codes = [p.code for p in problems(f"{HEAD}    success: {{type: list, items: string}}")]
    assert "field-map" in codes


def test_one_run_reports_every_problem_of_every_server(project):
    project.write("specs/a.yaml", field("{type: integer, default: x}") + "      y: Nope\n")
    project.write("specs/b/one.yaml", HEAD)
    project.write("specs/b/two.yaml", HEAD)
    project.write("specs/c.yaml", "actions: [")
    project.write("specs/d.yaml", HEAD.replace("Acts", "Caf\xe9").encode("cp1252"))
    (project.root / "specs/e").mkdir()
    done = project.codegen("build", "specs")
    starts = [line.partition("]")[0] for line in done.stderr.splitlines() if "error[" in line]
    assert starts == [
        "specs/a.yaml:7:35: error[bad-default",
        "specs/a.yaml:8:10: error[unknown-type",
        "specs/b/two.yaml:2:3: error[duplicate-name",
        "specs/c.yaml:1:11: error[syntax",
        "specs/d.yaml:3:21: error[encoding",
        "specs/e:1:1: error[empty-folder",
    ]
    assert "the other is at specs/b/one.yaml:2:3" in done.stderr
    assert done.returncode == 1
    assert not (project.root / "generated").exists()


def test_a_message_that_starts_with_a_placeholder_is_blamed_on_its_brace():
    assert "a brace starts a mapping" in problems(error("message: {id} not found"))[0].message


def test_one_servers_folder_given_alone_gets_one_explanation():
    with pytest.raises(SpecError) as raised:
        load_specs(ROOT / "specs/tracker")
    assert [problem.code for problem in raised.value.diagnostics] == ["server-folder"]


def test_two_servers_cannot_be_one_package(project):
    project.write("specs/my-app.yaml", HEAD)
    project.write("specs/my_app.yml", HEAD)
    with pytest.raises(SpecError, match="would both be the package `my_app`"):
        load_specs(project.root / "specs")


def doubling(name, count, first, next_):
    return f"  {name}0: {first}\n" + "".join(
        f"  {name}{n}: {next_.replace('@', f'{name}{n - 1}').replace('#', f'{name}{n}')}\n"
        for n in range(1, count)
    )


@pytest.mark.parametrize(
    ("spec", "limit"),
    [
        (HEAD + "#" * 2**23, "8 MiB"),
        (f"{HEAD}    meta: " + "[" * 100_000, "100 levels"),
        (field("list<" * 5000 + "string" + ">" * 5000), "100 levels"),
        (f"{HEAD}x-a:\n" + doubling("a", 200, "&a0 x", "&# [*@]"), "100 levels"),
        (f"{HEAD}x-a:\n" + doubling("a", 40, "&a0 x", "&# [*@, *@]"), "1,000,000 nodes"),
        (f"{HEAD}x-a:\n" + doubling("a", 12, "&a0 " + "x" * 10**5, "&# [*@, *@]"), "64 MiB"),
        (
            field("T39") + "types:\n" + doubling("T", 40, "string", "{fields: {a: @, b: @}}"),
            "1 MiB",
        ),
        (field("T1999") + "types:\n" + doubling("T", 2000, "string", "list<@>"), "150 levels"),
    ],
    ids=lambda value: value if len(value) < 20 else "",
)
def test_past_a_limit_the_refusal_names_it(spec, limit):
    [problem] = problems(spec)
    assert (problem.code, limit in problem.message) == ("limit", True)


def test_a_spec_just_inside_the_limits_builds(project):
    nested = "{fields: {x: " * 47 + "string" + "}}" * 47
    chain = doubling("T", 3000, "string", "@")
    project.build(field(nested) + f"    success: T2999\ntypes:\n{chain}")
    assert project.json("generated/demo/schemas/act.output.json") == {"type": "string"}
    assert list(project.server().actions) == ["act"]


@pytest.mark.parametrize(
    ("definition", "fix"),
    [
        ("path", "did you mean `string`?"),
        ("list[list[str]]", "write `list<list<string>>`"),
        ("{type: array, items: string}", "write `type: list`"),
    ],
)
def test_a_habit_from_another_language_gets_one_fix(definition, fix):
    assert [problem.fix for problem in problems(field(definition))] == [fix]


@pytest.mark.slow
def test_no_damaged_spec_ends_in_anything_but_diagnostics(project):
    from actionspec_codegen.render import render

    whole = "".join(path.read_text() for path in sorted((ROOT / "specs/tracker").iterdir()))
    lines = whole.splitlines()
    values = ["", "[]", "{}", "null", "[a]", "{a: b}", "1", "true", "Closing", "image", "Issue"]
    values += ["{schema: true}", "{schema: false}", "{union: []}", "{enum: [[], {}]}", "'{x'"]
    keys = ["by", "default", "examples", "schema", "union", "fields", "type", "nullable", "pattern"]
    rng, refused = random.Random(1), 0
    for _ in range(400):
        damaged = list(lines)
        for _ in range(rng.randint(1, 2)):
            at = rng.randrange(len(damaged))
            key, _, value = damaged[at].partition(":")
            indent = " " * (len(key) - len(key.lstrip()))
            extra = f"{indent}{rng.choice(keys)}: {rng.choice(values)}"
            forms = ["", f"{key}: {rng.choice(values)}", f"{extra}\n{damaged[at]}"]
            damaged[at] = rng.choice([*forms, f"{indent}{rng.choice(keys)}:{value}"])
        try:
            render(read_spec("demo", {"demo.yaml": "\n".join(damaged).encode()}))
        except SpecError as failure:
            refused += bool(str(failure))
    assert 200 < refused < 400


def test_a_folder_that_links_to_itself_is_read_once(project):
    folder = project.write("specs/demo/actions.yaml", HEAD).parent
    (folder / "again").symlink_to(folder)
    assert [list(spec.contract.actions) for spec in load_specs(folder.parent)] == [["act"]]
