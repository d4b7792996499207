import numba
import pytest
from numba.core import event

from service.cli.compiling import CompileNotice


@pytest.mark.parametrize(("terminal", "notices"), [(True, 1), (False, 0)])
def test_a_terminal_is_told_once_why_it_waits(terminal, notices, capsys, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: terminal)
    with event.install_listener("numba:compile", CompileNotice()):
        assert [numba.njit(lambda: 1)(), numba.njit(lambda: 2)()] == [1, 2]
    assert capsys.readouterr().err.count("Compiling") == notices
