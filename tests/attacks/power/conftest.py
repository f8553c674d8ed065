import numpy as np
import pytest


@pytest.fixture
def saved(tmp_path):
    def save(arrays):
        np.savez(tmp_path / "set.npz", **arrays)
        return str(tmp_path / "set.npz")

    return save
