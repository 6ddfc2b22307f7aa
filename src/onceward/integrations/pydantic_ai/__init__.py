"""A durability engine for Pydantic AI: a killed run resumes, and no irreversible tool runs twice."""

from onceward.integrations.pydantic_ai.durability import OncewardDurability

__all__ = ["OncewardDurability"]
