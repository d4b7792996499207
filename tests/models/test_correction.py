import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.linear_model import LogisticRegression

from encoders.split_vectors import SplitVectors
from encoders.vectors import weigh
from models import correction
from models.correction import Inputs, WindowExamples
from models.protocol import Readout
from tests.fleet import invented


def test_the_solver_finds_what_scikit_learn_finds():
    random, every = np.random.default_rng(0), np.arange(200)
    buckets = np.concatenate([random.choice(400, 12, False) for _ in every]).astype(np.uint16)
    vectors = weigh(np.arange(201) * 12, buckets, np.ones(400, np.float32))
    traits = random.normal(0, 0.6, (200, 2)).astype(np.float32)
    readout = Readout(
        SplitVectors.sharing_nothing(vectors), np.zeros(200, np.float32), traits, {}, every, traits
    )
    inputs = Inputs.of(readout)
    sparse = csr_array((vectors.values, buckets, vectors.bounds), shape=(200, 400))
    matrix = np.hstack([sparse.toarray(), inputs.dense])
    attack = matrix @ random.normal(size=403) > 0
    weights = random.choice([0, 1, 4], 200).astype(np.float32)
    examples = WindowExamples(every, every, attack, weights, np.ones(200, np.bool_))

    fitted = correction.fit(inputs, examples, correction.size_of(readout))

    theirs = LogisticRegression(C=correction.STRENGTH, fit_intercept=False, tol=1e-6)
    expected = theirs.fit(matrix, attack, weights).decision_function(matrix)
    assert np.abs(correction.apply(fitted, inputs, every) - expected).max() < 0.1


def test_two_corrections_at_once_are_each_alone_whoever_shared_their_windows(bundle):
    readout = bundle.read([label.alert for label in invented("bank", "search", 7)])
    inputs, rows = Inputs.of(readout), np.array([1, 4, 6])
    theirs, ours = np.random.default_rng(0).normal(size=(2, correction.size_of(readout), 2))
    terms, both = correction.scratch_for(inputs), np.zeros((7, 2), np.float32)
    correction.apply_pair(correction.Pair.of(theirs), inputs, np.array([0, 2]), 0, terms, both)
    correction.apply_pair(correction.Pair.of(ours), inputs, rows, 1, terms, both)
    for column, logits in zip(ours.T.astype("f"), both.T, strict=True):
        assert logits[rows] == pytest.approx(correction.apply(column, inputs, rows), abs=1e-4)


@pytest.mark.parametrize("largest", [0, 0.3, 7.9999, 8, 3000])
def test_rounding_to_16_bits_is_close_and_happens_once(largest):
    columns = np.random.default_rng(0).uniform(-largest, largest, (500, 2)).astype("f")
    columns[0] = largest, -largest
    rounded = correction.Pair.of(columns).columns
    assert np.abs(rounded - columns).max() <= max(largest, 1) / 32767
    assert (correction.Pair.of(rounded).columns == rounded).all()
