class UserError(Exception):
    """A fault in the user's settings, files or machine. It is shown without a traceback."""
