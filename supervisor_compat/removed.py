"""Constants of the last release that nothing uses any more."""

import codecs
import re

import gates

ANSWER_KINDS = ("match", "number", "sql")
LAYOUTS = {
    "sql": [{"input": "question", "expected": "query"}, {"input": "question", "expected": "sql"}],
    "number": [{"input": "question", "expected": "answer"}],
}
LETTER = (
    "[^\\W\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u2e80-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]"
)
PROGRAMS = {"claude-code": ["claude"], "codex": ["codex"]}
REASONING_BLOCKS = ("thinking", "redacted_thinking")
REASONING_FIELDS = ("reasoning_content", "reasoning_details")
RULES = {"default": gates.Gate, "per-task-binomial": gates.PerTaskBinomial}
WORD = re.compile(r"\w+")
MARKS = [  # UTF-32 first: its byte-order mark begins like UTF-16's
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
]
NUMBER_MARK = re.compile(r"(?:####|\\boxed\{)[\s*]*(?=[-\u2212\u2013]?[$€£]?\.?\d)")
