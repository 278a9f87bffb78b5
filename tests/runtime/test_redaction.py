import base64
import html
import json
import random
from urllib.parse import quote, quote_plus
from xml.sax.saxutils import escape

import pytest
from actionspec.redaction import Secrets

PASSWORD = "p&s<w/rd '=\"+é😀\\n%41?~"


def lower_percent(text):
    return "".join(c if c.isalnum() and c.isascii() else "%" + c.encode().hex("%") for c in text)


ESCAPES = {
    "bare": str,
    "json": lambda text: json.dumps(text)[1:-1],
    "json of go": lambda text: (
        json.dumps(text)[1:-1].replace("&", r"\u0026").replace("=", r"\u003D")
    ),
    "json of php": lambda text: json.dumps(text)[1:-1].replace("/", r"\/"),
    "repr": lambda text: repr(text)[1:-1],
    "ascii": lambda text: ascii(text)[1:-1],
    "bytes": lambda text: repr(text.encode())[2:-1],
    "path": quote,
    "lower-case percent": lower_percent,
    "xml": escape,
    "html": html.escape,
    "numeric xml": lambda text: escape(text).encode("ascii", "xmlcharrefreplace").decode(),
}
FIRST_ONLY = {
    "form": quote_plus,
    "sql": lambda text: text.replace("'", "''"),
    "base64": lambda text: base64.b64encode(text.encode()).decode(),
    "base64url": lambda text: base64.urlsafe_b64encode(text.encode()).decode(),
}


def secrets_of(*texts):
    secrets = Secrets()
    secrets.add(texts)
    return secrets


def in_result(value, credential, **options):
    secrets = Secrets()
    secrets.add_credential(credential, **options)
    return secrets.credentials.redact_json(value, json.dumps(value))


@pytest.mark.parametrize("inner", ESCAPES | FIRST_ONLY)
def test_a_secret_is_masked_under_two_layers_of_any_usual_encoding(inner):
    for name, outer in ESCAPES.items():
        before, after = outer("a%20&lt;\\t é ["), outer("] z&")
        text = before + outer((ESCAPES | FIRST_ONLY)[inner](PASSWORD)) + after
        assert secrets_of(PASSWORD).redact(text) == f"{before}***{after}", name


def test_random_secrets_are_masked_and_the_text_around_them_is_kept():
    rng = random.Random(20)
    for _ in range(300):
        secret = "Q" + "".join(rng.choices("ab1 %&;#\\/\"'<+=\n\té€😀", k=rng.randint(3, 20))) + "Z"
        encode = rng.choice([*ESCAPES.values(), *FIRST_ONLY.values()])
        assert secrets_of(secret).redact(f"%2f [{encode(secret)}] &amp;") == "%2f [***] &amp;", (
            secret
        )


@pytest.mark.parametrize("user", ["a", "ab", "abc"])
def test_a_secret_is_masked_inside_a_longer_base64_text(user):
    header = base64.b64encode(f"{user}:correct horse!".encode()).decode()
    before, after = secrets_of("correct horse").redact(header).split("***")
    assert len(before) <= 6
    assert len(after) <= 5


@pytest.mark.parametrize(
    ("secret", "quoted"),
    [
        ("Bearer abc.def", "abc.def"),
        ("from-a-file\n", "from-a-file"),
        ("postgresql://app:p%40ss-word@db/shop", "p@ss-word"),
    ],
)
def test_the_part_of_a_secret_that_is_quoted_alone_is_masked(secret, quoted):
    assert secrets_of(secret).redact(f"bad: {quoted}.") == "bad: ***."


def test_a_very_short_secret_is_masked_only_as_a_word_and_overlapping_ones_leave_nothing():
    assert secrets_of("12").redact("12 512") == "*** 512"
    assert secrets_of("abcdef", "defghi").redact("abcdefghi") == "***"


def test_a_result_loses_only_credentials_of_twelve_characters_or_after_their_label():
    assert in_result({"k": ["twelve-chars"], "twelve-chars": 1}, "twelve-chars") == {
        "k": ["***"],
        "***": 1,
    }
    assert in_result("eleven-char", "eleven-char") == "eleven-char"
    assert (
        in_result("demo ?key=demo ?key%3Ddemo", "demo", label="key=") == "demo ?key=*** ?key%3D***"
    )
    assert secrets_of("a caller's own password").credentials.texts == {}


def test_a_files_content_stays_base64():
    content = base64.b64encode(b"\xff key: twelve-chars\n").decode()
    assert base64.b64decode(in_result(content, "twelve-chars")) == b"\xff key: ***\n"


def test_a_flood_of_secrets_lines_or_escapes_masks_a_text_whole():
    numbers = list(map(str, range(10_000, 20_000)))
    assert secrets_of(*numbers[:2000]).redact("x" * 100_000) == "***"
    assert secrets_of(*numbers).redact("x") == "***"
    assert secrets_of("\n".join(numbers)).all.redact_log("x") == "***"
    assert secrets_of("a-b").redact("a%20" * 100_000) == "***"
    assert in_result("a%20" * 20_000, "a-a-a-a-a-a-a") == "a%20" * 20_000
