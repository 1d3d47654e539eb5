"""Share of voice: each name's part of the attention that the compared names get between them."""

import numpy as np
from scipy.special import betaincinv

from tonewatch.core.compiled import Array
from tonewatch.model.adjust.levels import ratio
from tonewatch.model.attention import Attention
from tonewatch.model.inference.diagnostics import BAND

VOICE_COLUMNS = ("share_of_voice", "share_of_voice_lower", "share_of_voice_upper")


def share_of_voice(attention: Attention) -> Array:
    """VOICE_COLUMNS by window and name, with the 90% band. All are NaN in a window that mentions no name.

    The band is Jeffreys', at the number of independent mentions that would give the share its variance by the delta
    method. It takes the names' errors to be independent.
    """
    own = np.nan_to_num(attention.share)
    total = own.sum(axis=1, keepdims=True)
    others = total - own
    share = own / np.where(total > 0, total, np.nan)

    # The variance of a small share of all the news is that share times its dispersion.
    a, b = attention.beta()
    dispersion = 1 / (a + b)
    variance = np.nan_to_num(own * dispersion)
    others_dispersion = np.where(others > 0, ratio(variance.sum(axis=1, keepdims=True) - variance, others), dispersion)
    mentions = ratio(total**2, others * dispersion + own * others_dispersion)

    lower, upper = (betaincinv(mentions * share + 0.5, mentions * (1 - share) + 0.5, level) for level in BAND)
    return np.array([share, np.minimum(lower, share), np.maximum(upper, share)])
