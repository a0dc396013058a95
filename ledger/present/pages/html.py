"""Render Jinja templates to HTML. A page has no script, loads nothing, and escapes every value."""

import hashlib
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from markupsafe import Markup

from evalledger.commitments.text_codecs import to_base64
from evalledger.ledger.present import phrases, report_sections
from evalledger.ledger.present.pages import axes, headline, rulebook

HTML = "text/html; charset=utf-8"

_TEMPLATES = Path(__file__).with_name("templates")
_STYLE = "".join(line.strip() for line in (_TEMPLATES / "style.css").read_text("utf-8").splitlines())

# The one style sheet is admitted by its hash, which also holds at file://. `data:` is for the empty icon.
_POLICY = (
    f"default-src 'none'; style-src 'sha256-{to_base64(hashlib.sha256(_STYLE.encode()).digest())}';"
    " img-src data:; base-uri 'none'; form-action 'none'"
)

SECURITY_HEADERS = {
    "Content-Security-Policy": f"{_POLICY}; frame-ancestors 'none'",  # a meta tag cannot say the last
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
}


class Resource(NamedTuple):
    content: bytes
    media_type: str


def render(template: str, **values: Any) -> Resource:
    # A finding may quote a file name that is not Unicode.
    return Resource(_environment().get_template(template).render(values).encode(errors="backslashreplace"), HTML)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals.update(STYLE=Markup(_STYLE), POLICY=_POLICY, lead_of=headline.lead_of)
    environment.globals.update(phrases=phrases, axes=axes, sections=report_sections, rulebook=rulebook)
    environment.filters.update(number=phrases.number, counted=phrases.counted, moment=phrases.moment)
    return environment
