"""The built-in agent: a model with tools, in one conversation from proposal to diagnosis."""

from improver.agent.loop import AgentImprover

__all__ = ["AgentImprover"]
