"""The package's exception and warning."""


class HfboundError(Exception):
    """Base of every error that hfbound raises."""


class HfboundWarning(UserWarning):
    """Something worked, but not quite as the caller may expect."""


def missing_extra(module: str, extra: str) -> HfboundError:
    """The error for an optional dependency that is not installed."""
    return HfboundError(f"this needs the {module} package: pip install 'hfbound[{extra}]'")
