"""Refuse an edit that removes a template's placeholder, whose text the model would then miss."""

import re
from functools import cache
from pathlib import PurePosixPath

from supervisor.files import Files
from supervisor.journal.records import Violation

TEMPLATES = {"", ".md", ".txt", ".j2", ".jinja", ".jinja2", ".tmpl", ".tpl", ".hbs", ".mustache"}
TEMPLATES |= {".prompt", ".prompty", ".liquid", ".yaml", ".yml", ".json", ".toml", ".xml"}
# {name}, {name!r}, {{ name | filter }}, ${name}, $name and %(name)s
PLACEHOLDER = re.compile(
    r"\{\{-?\s*([A-Za-z_]\w*)[^{}\n]*\}\}|\$?\{([A-Za-z_]\w*)(?:[.!\[][^{}\s]*|:[^{}\s]+)?\}"
    r"|%\(([A-Za-z_]\w*)\)[sdr]|\$([a-z_]{2,})\b"
)


def lost_placeholders(parent: Files, files: Files) -> list[Violation]:
    """Return a violation for each template that lost a placeholder that is still filled.

    It counts only if no template has it any more, while unchanged or unseen code may still fill it.
    An edit that also changes that code is taken to be deliberate.
    """
    kept = cache(lambda: {n for p in files if _is_template(p) for n in _found(files[p].text)})
    violations = []
    for path, file in parent.items():
        if file == files.get(path) or not _is_template(path):
            continue
        lost = [
            written
            for name, written in _found(file.text).items()
            if name not in _found(files[path].text if path in files else "")
            and name not in kept()
            and _still_filled(name, parent, files)
        ]
        if lost:
            message = (
                f"{path} has lost the placeholder {', '.join(lost)}, so that text would never "
                "reach the model. Put it back, or change the code that fills it."
            )
            violations.append(Violation(check="placeholder", message=message))
    return violations


def _is_template(path: str) -> bool:
    return PurePosixPath(path).suffix.lower() in TEMPLATES


def _found(text: str) -> dict[str, str]:
    """Each placeholder's name, and how it is written."""
    return {match[match.lastindex or 0]: match[0] for match in PLACEHOLDER.finditer(text)}


def _still_filled(name: str, parent: Files, files: Files) -> bool:
    word = re.compile(rf"\b{name}\b")
    users = [path for path in parent if not _is_template(path) and word.search(parent[path].text)]
    if users:
        return all(parent[path] == files.get(path) for path in users)
    # With no code that names it, braces may be an example's. These are surely the task's text.
    return name.lower() in ("input", "question", "query", "task", "text", "prompt", "context")
