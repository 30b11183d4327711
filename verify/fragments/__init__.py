"""Proofs about fragments themselves: the layout table, in-lane shuffles, and chains of products. These import Z3."""

from .chains import Chain, ChainResult, prove_chain
from .cuda import shuffle_cuda
from .layout_proofs import LayoutProof, LayoutTable, prove_layout, prove_layouts, prove_shared_layout
from .links import Link, connect
from .shuffles import Keep, Move, SearchResult, Shuffle, ShuffleResult, check_shuffle, find_shuffles

__all__ = [
    "Chain",
    "ChainResult",
    "Keep",
    "LayoutProof",
    "LayoutTable",
    "Link",
    "Move",
    "SearchResult",
    "Shuffle",
    "ShuffleResult",
    "check_shuffle",
    "connect",
    "find_shuffles",
    "prove_chain",
    "prove_layout",
    "prove_layouts",
    "prove_shared_layout",
    "shuffle_cuda",
]
