"""Operations in flight: copies and warpgroup products.

Each has a *footprint* of bytes that it reads and writes, a *proxy* through which it reaches them, and an *event* that
completes it. Its accesses must follow all that they conflict with when it starts. They are recorded under an agent
(see `races/agents.py`), so that whatever conflicts with them later must follow that event.
"""
