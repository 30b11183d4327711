"""Where elements lie: in registers, in shared memory and in its banks."""
