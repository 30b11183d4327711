"""The command line. Presentation only: what it shows, the other packages compute."""
