"""Errors whose message is meant for the user."""


class TonewatchError(Exception):
    """The root of every error that Tonewatch raises on purpose."""


class InputError(TonewatchError, ValueError):
    """A file, table or setting cannot be used as given."""


class NotEnoughDataError(InputError):
    """The data is sound, but too thin for an index."""


class ModelError(TonewatchError):
    """A language model cannot be had, or cannot do the job asked of it."""


class StoreError(TonewatchError):
    """The store cannot be opened, read or written."""


class NoStoreError(StoreError):
    """The store has not been started yet."""


class TonewatchWarning(UserWarning):
    """A result needs care: a topic was left out, or the sampler did not converge."""
