import numpy as np
from scipy.sparse import csr_array
from sklearn.linear_model import LogisticRegression

from encoders.vectors import BUCKETS, weigh
from models import correction


def test_the_solver_finds_what_scikit_learn_finds():
    random = np.random.default_rng(0)
    buckets = np.concatenate([random.choice(400, 12, False) for _ in range(200)]).astype(np.uint16)
    vectors = weigh(np.arange(201) * 12, buckets, np.ones(BUCKETS, np.float32))
    dense = random.normal(0, 0.2, (200, 2)).astype(np.float32)
    sparse = csr_array((vectors.values, buckets, vectors.bounds), shape=(200, 400))
    matrix = np.hstack([sparse.toarray(), dense])
    attack = matrix @ random.normal(size=402) > 0
    weights = random.choice([0, 1, 4], 200).astype(np.float32)
    inputs = correction.Inputs(*vectors, dense, np.zeros(200, np.float32))

    ours = correction.apply(correction.fit(inputs, attack, weights), inputs, np.arange(200))

    theirs = LogisticRegression(C=correction.STRENGTH, fit_intercept=False, tol=1e-6)
    expected = theirs.fit(matrix, attack, weights).decision_function(matrix)
    assert np.abs(ours - expected).max() < 0.1
