"""Cases to copy and edit. They are installed with the package, for the visualizer."""
