"""``pcmpi solve`` on an external program."""

import json
import shutil
import signal
import subprocess

import psutil
import pytest

from pcmpi import InputError, Journal
from pcmpi.api.model import Model
from pcmpi.evaluations.program import ProgramError
from pcmpi.store.journal import read_rows
from tests.support import CHECKOUT, PCMPI, heed_interrupts, is_alive, pcmpi, wait_for, write_model

VARIABLE = "[variables]\nx = { low = 0, high = 1 }\n"


def model_of(folder, text):
    (folder / "model.toml").write_text(text)
    return Model.read(folder / "model.toml")


def test_a_program_is_optimised_through_an_interruption_and_its_failures(tmp_path):
    folder = tmp_path / "my $model's {x}"
    folder.mkdir()
    solve = ("solve", write_model(folder), "--evaluations", 300, "--workers", 3)
    journal = folder / "model.journal"
    (folder / "slow").touch()
    first = subprocess.Popen([*PCMPI, *map(str, solve)], preexec_fn=heed_interrupts)
    wait_for(lambda: len(list(read_rows(journal))) >= 6)
    family = psutil.Process(first.pid).children(recursive=True)
    first.send_signal(signal.SIGINT)
    assert first.wait(60)
    wait_for(lambda: not any(map(is_alive, family)), 20)
    kept = list(read_rows(journal))
    assert "stopped; the same command resumes" in pcmpi("status", journal).stdout

    (folder / "slow").unlink()
    said = pcmpi(*solve, "--json", "-o", tmp_path / "best.csv", "--plot", tmp_path / "fit.svg")
    facts, table = json.loads(said.stdout), Journal(journal).frame()
    assert list(read_rows(journal))[: len(kept)] == kept
    assert (facts["state"], facts["evaluations"]) == ("finished", len(table))
    assert facts["solution"] == {"x": pytest.approx(1, abs=0.05), "mode": "it's; $(good)"}
    assert facts["causes"] == {
        "ProgramError: it exited 3 after 'x is too low'": (table["x"] < -3).sum()
    }
    printed = journal / f"evaluations/{facts['number']:06}/stdout.txt"
    assert float(printed.read_text().split()[-1]) == facts["best"] == table["cost"].min()
    assert "mode,it's; $(good)" in (tmp_path / "best.csv").read_text()

    program = folder / "simulate"
    program.write_text(program.read_text().replace("x - 1", "x - 2"))
    assert "another objective" in pcmpi(*solve, succeeds=False).stderr


def test_the_example_runs(tmp_path):
    folder = shutil.copytree(CHECKOUT / "examples/calibration", tmp_path / "calibration")
    said = pcmpi("solve", folder / "model.toml", "--evaluations", 12, "--workers", 2).stdout
    assert "12 of 12 evaluations" in said
    assert "  incidence = " in said


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        (r"printf 'step 1\r\n 2.5e-1 \r\n\r\n'", 0.25),
        ("echo 0.15D+02", 15),
        ("seq 100000; echo $1", 0.125),
        ("echo cost = 3", "last line is 'cost = 3', not a number"),
        ("true", "last line is ''"),
        ("echo 1; kill -SEGV $$", "killed by SIGSEGV"),
        ("setsid sleep 600 & echo $! > pid; wait", "more than 1 s"),
    ],
)
def test_what_a_program_prints_is_its_cost_or_a_cause(tmp_path, script, expected):
    command = json.dumps(["sh", "-c", script, "sh", "{x:.3f}"])
    program = model_of(tmp_path, f"command = {command}\ntimeout = 1\n{VARIABLE}").program(tmp_path)
    if isinstance(expected, str):
        with pytest.raises((ProgramError, TimeoutError), match=expected):
            program({"x": 0.12504}, 7)
    else:
        assert program({"x": 0.12504}, 7) == expected
    if (noted := tmp_path / "evaluations/000007/pid").exists():
        pid = int(noted.read_text())
        wait_for(lambda: not (psutil.pid_exists(pid) and is_alive(psutil.Process(pid))), 20)


def test_a_model_reads_the_same_as_windows_saves_it(tmp_path):
    text = f'command = ["echo", "{{x}}"]\n{VARIABLE}'
    other = "\ufeff" + text.replace("\n", "\r\n\r\n").replace("command", "Command").replace(
        "low", "LOW"
    )
    clean, saved = (model_of(tmp_path, content) for content in (text, other))
    assert (saved.command, saved.variables) == (clean.command, clean.variables)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f'command = "echo {{x}}"\n{VARIABLE}', "list of words"),
        (f'command = ["echo", "{{y}}"]\n{VARIABLE}', r"has no \{x\}, but \{y\}"),
        (f'command = ["echo", "{{x}}", "{{xx}}"]\n{VARIABLE}', "unknown variable 'xx'"),
        (f'command = ["echo", "{{x:d}}"]\n{VARIABLE}', "cannot fill in"),
        (f'command = ["./missing", "{{x}}"]\n{VARIABLE}', "was not found"),
        (f'command = ["./model.toml", "{{x}}"]\n{VARIABLE}', "not executable"),
        (f'command = ["echo", "{{x}}", "--in=model.toml"]\n{VARIABLE}', r"\{here\}/model.toml"),
        (f'command = ["echo", "{{x}}"]\ntimout = 1\n{VARIABLE}', "did you mean 'timeout'"),
        (f'command = ["echo", "{{x}}"]\n{VARIABLE}timeout = 1', "must stand above"),
        ('command = ["echo"]', r"needs a table \[variables\]"),
        ('command = ["echo", "{x}"]\nvariables.x = [0, 1]', "must be { low"),
        ('command = ["echo", "{x}"]\nvariables.x = { low = 0 }', "needs low and high"),
        ('command = ["echo", "{x}"]\nvariables.x = { low = 0, high = 1, log = true }', "above 0"),
        ('command = ["echo", "{x}"]\nvariables.x = { low = "0", high = 1 }', "finite numbers"),
        ('command = ["echo", "{x}"]\nvariables.x = { choices = [] }', "1 to 1,000"),
    ],
)
def test_mistakes_in_a_model_are_named(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"model.toml: .*{cause}"):
        model_of(tmp_path, text)
