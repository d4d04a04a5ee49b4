import html
import json
from urllib.parse import quote, quote_plus

import pytest

from domain.configuration.variables import MASK, Resolver, Variable, scrub

SECRET = 'p+ss /w&ö"rd😀'


def secrets(value):
    resolver = Resolver([Variable(name="v", value=value, masked=True)])
    resolver.resolve("${v}")
    return resolver.secrets()


@pytest.mark.parametrize(
    "spelling",
    [
        SECRET,
        quote(SECRET),
        quote(SECRET, safe="").lower(),
        quote_plus(SECRET),
        quote(quote(SECRET)),
        "".join(f"%{byte:02x}" for byte in SECRET.encode()),
        json.dumps(SECRET)[1:-1].replace("/", "\\/"),
        json.dumps(json.dumps(SECRET)[1:-1])[1:-1],
        html.escape(SECRET).encode("ascii", "xmlcharrefreplace").decode(),
        SECRET.encode().decode("latin-1"),
        repr(SECRET.encode())[2:-1],
    ],
)
def test_a_masked_value_is_hidden_in_any_spelling(spelling):
    text = f"100%25 &lt;{spelling}&gt; and {spelling}\\n"
    assert scrub(text, secrets(SECRET)) == f"100%25 &lt;{MASK}&gt; and {MASK}\\n"


@pytest.mark.parametrize(
    "echo", ["sig=abc%2Bdef", "abc+def", "abc def", "abc%252bdef", "T0KEN99", "/hooks/T0KEN99"]
)
def test_each_telling_part_of_a_masked_url_is_hidden(echo):
    hidden = scrub(f"hooks: {echo}", secrets("https://example.com/hooks/T0KEN99?v=1&sig=abc%2bdef"))
    assert hidden in (f"hooks: {MASK}", f"hooks: sig={MASK}")


@pytest.mark.parametrize("kept", range(1, 14))
def test_a_value_that_the_end_of_a_long_reply_cut_in_half_is_hidden(kept):
    text = "." * 4096 + "hunter%2F%C3%A9x"[:kept]
    assert scrub(text, secrets("hunter/éx")) == "." * 4096 + MASK
