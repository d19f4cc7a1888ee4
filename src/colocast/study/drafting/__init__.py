"""`colocast init`: drafting a study file from a table."""

from colocast.study.drafting.draft import Draft, create_draft, draft_study

__all__ = ["Draft", "create_draft", "draft_study"]
