import numba
import pytest

from service.cli.compiling import announce_compiling


@pytest.mark.parametrize(("terminal", "notices"), [(True, 1), (False, 0)])
def test_a_terminal_is_told_once_why_it_waits(terminal, notices, capsys, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: terminal)
    # An earlier command in this process may have given its notice already.
    monkeypatch.setattr(announce_compiling(), "given", False)
    assert [numba.njit(lambda: 1)(), numba.njit(lambda: 2)()] == [1, 2]
    assert capsys.readouterr().err.count("Compiling") == notices
