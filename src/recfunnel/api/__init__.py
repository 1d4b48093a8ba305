"""The verbs of the command line, for Python. Each imports only what it needs, when it is called."""
