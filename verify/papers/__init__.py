"""A ledger of what the five papers claim, with a computed verdict for each claim. This imports Z3."""

from .claims import Claim, Finding, Method, Paper
from .ledger import PAPERS, Entry, check_papers

__all__ = ["PAPERS", "Claim", "Entry", "Finding", "Method", "Paper", "check_papers"]
