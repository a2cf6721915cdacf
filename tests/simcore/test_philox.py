import numpy as np
import pytest
from pytest import approx

from simcore.philox import Purpose, normal, philox, uniform, words


def numbers(text):
    return [int(word, 16) for word in text.split()]


@pytest.mark.parametrize(
    ("counter", "key", "output"),
    [
        ("0 0 0 0", "0 0", "6627e8d5 e169c58d bc57ac4c 9b00dbd8"),
        ("ffffffff ffffffff ffffffff ffffffff", "ffffffff ffffffff", "408f276d 41c83b0e a20bc7c6 6d5451fd"),
        ("243f6a88 85a308d3 13198a2e 03707344", "a4093822 299f31d0", "d16cfe09 94fdcceb 5001e420 24126ea1"),
    ],
)
def test_the_known_answers_of_random123(counter, key, output):
    assert list(philox(tuple(np.array(numbers(counter), dtype=np.uint64)), numbers(key))) == numbers(output)


@pytest.mark.parametrize(
    ("seed", "subsequence", "offset", "output"),
    [
        (42, 0, 0, "9ceaf053 77f5493b 12bf50ad 5742b3d7"),
        (42, 1, 0, "02933769 2051e913 3b68b038 b62c409c"),
        (42, 0, 4, "fcdb2127 53ba6cfd 838f5a6e 744e06fb"),
        (42, 0, 6, "838f5a6e 744e06fb d36c0225 a8875dcb"),
        (1234, 16383, 256, "624b119e b44e6dad f76eec44 9e817401"),
        (0x0123456789ABCDEF, 2**32 + 5, 2**34 + 8, "dfbc4e6e ab8ec876 ed0edfc0 7a0158a0"),
    ],
)
def test_the_words_of_curand(seed, subsequence, offset, output):
    assert words(seed, Purpose.RAW, subsequence, offset + np.arange(4)).tolist() == numbers(output)


def test_purposes_do_not_share_draws():
    assert len({int(words(1, purpose, 0, 0)) for purpose in Purpose}) == len(Purpose)


def test_the_distributions():
    flat, bell = (draw(3, Purpose.JITTER, np.arange(40_000), 0) for draw in (uniform, normal))
    assert flat.min() > 0 and flat.max() < 1
    assert (flat.mean(), bell.mean(), bell.std()) == approx((0.5, 0, 1), abs=0.015)
