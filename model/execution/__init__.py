"""The machine on which decoded instructions run: threads, registers, memory and the checks on them."""
