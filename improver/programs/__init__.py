"""Coding agents as improvers: the real programs, headless, in the sandbox."""

from improver.programs.claude_code import ClaudeCode
from improver.programs.codex import Codex

__all__ = ["ClaudeCode", "Codex"]
