"""The results of the analyses. Their attributes are the fields of the command's JSON."""

from __future__ import annotations

import html
import json
from typing import Any, Literal

from . import _native, schema
from ._decoding import decode_object

Language = Literal["en", "zh-CN"]

# The frame keeps the report's styles out of the notebook, and runs no script. The notebook fits
# its height to the content.
_FRAME = (
    '<iframe sandbox="allow-same-origin" title="dumpscope report" srcdoc="{page}" '
    'style="width: 100%; height: 600px; border: 0" '
    "onload=\"this.style.height = (this.contentDocument.body.scrollHeight || 600) + 24 + 'px'\">"
    "</iframe>"
)


class Report:
    """What the results of all analyses have in common."""

    def __init__(self, native: _native.Report, fields_class: type) -> None:
        self._native = native
        vars(self).update(vars(decode_object(fields_class, self.to_dict())))

    @property
    def status(self) -> Literal["success", "finding", "incomplete"]:
        """The command's exit status: 0, 1 or 2. Only "success" means that all data was examined."""
        return self._native.status

    def to_dict(self) -> dict[str, Any]:
        """Returns the output of `--format json`, parsed."""
        fields: dict[str, Any] = json.loads(self._native.render_json())
        return fields

    def to_text(self, language: Language = "en") -> str:
        """Returns the report that the command prints."""
        return self._native.render_text(language)

    def to_html(self, language: Language = "en") -> str:
        """Returns the output of `--format html`: one self-contained page with charts."""
        return self._native.render_html(language)

    def __repr__(self) -> str:
        return self.to_text().rstrip()

    def _repr_html_(self) -> str:
        return _FRAME.format(page=html.escape(self.to_html()))


class Diagnosis(Report, schema.Diagnosis):
    """Where a NaN or an Inf originated. `origin` is None if none has an impact."""

    def __init__(self, native: _native.Report) -> None:
        super().__init__(native, schema.Diagnosis)


class Comparison(Report, schema.Comparison):
    """Where a run first diverges from a reference. `first_divergence` is None if it does not."""

    def __init__(self, native: _native.Report) -> None:
        super().__init__(native, schema.Comparison)


class Verification(Report, schema.Verification):
    """The calls whose outputs do not follow from their inputs, in `mismatches`."""

    def __init__(self, native: _native.Report) -> None:
        super().__init__(native, schema.Verification)


class CheckReport(Report, schema.CheckReport):
    """The violations of the rules, in `hits`."""

    def __init__(self, native: _native.Report) -> None:
        super().__init__(native, schema.CheckReport)
