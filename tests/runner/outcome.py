"""The two ways in which a case does not pass."""


class Wrong(Exception):
    """A case could not run, or its report differs from the known answer."""


class Skipped(Exception):
    """This machine lacks something that the case needs."""
