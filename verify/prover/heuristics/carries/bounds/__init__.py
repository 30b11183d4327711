"""Proofs that a form lies in a range, however long the chains of carries behind it are."""
