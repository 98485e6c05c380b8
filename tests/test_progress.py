import pytest

from fleetlearn.progress import Progress


class Clock:
    now = 0.0

    def __call__(self):
        return self.now

    def work(self, advance, units, *, seconds_each):
        for _ in range(units):
            self.now += seconds_each
            advance(1)


@pytest.fixture
def clock(monkeypatch):
    for name in ("FORCE_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE"):
        monkeypatch.delenv(name, raising=False)
    return Clock()


def test_a_line_comes_every_ten_seconds_with_the_true_time_left(clock, capsys):
    with Progress(clock=clock).stage("Fleet steps", 160) as advance:
        clock.work(advance, 160, seconds_each=0.25)

    assert capsys.readouterr() == (
        "",
        "Fleet steps 40/160, 0:00:30 left\n"
        "Fleet steps 80/160, 0:00:20 left\n"
        "Fleet steps 120/160, 0:00:10 left\n",
    )


def test_work_done_before_a_resume_does_not_flatter_the_pace(clock, capsys):
    with Progress(clock=clock).stage("Fleet steps", 1000, done=900) as advance:
        clock.work(advance, 10, seconds_each=1)

    assert capsys.readouterr().err == "Fleet steps 910/1000, 0:01:30 left\n"


def test_a_slow_start_does_not_count_toward_the_pace(clock, capsys):
    with Progress(clock=clock).stage("Fleet steps", 60) as advance:
        clock.work(advance, 1, seconds_each=30)
        clock.work(advance, 2, seconds_each=1)

    assert capsys.readouterr().err == "Fleet steps 3/60, 0:00:57 left\n"


def test_a_stage_with_nothing_to_tell_prints_nothing(clock, capsys):
    progress = Progress(clock=clock)
    with progress.stage("Evaluating", 100) as advance:
        clock.now += 60
        advance(0)
        advance(100)
    with progress.stage("Evaluating", 100) as advance:
        clock.work(advance, 100, seconds_each=0.01)

    assert capsys.readouterr().err == ""


def test_nested_stages_share_a_line_once_each_has_a_pace(clock, capsys):
    progress = Progress(clock=clock)
    with progress.stage("Fleet steps", 4) as step:
        for _ in range(3):
            with progress.stage("Training", 3) as update:
                clock.work(update, 2, seconds_each=5)
            step(1)

    assert capsys.readouterr().err.splitlines() == [
        "Training 2/3, 0:00:05 left",
        "Training 2/3, 0:00:05 left",
        "Fleet steps 2/4, 0:00:40 left | Training 2/3, 0:00:05 left",
    ]


def test_a_message_is_printed_as_it_is(clock, capsys):
    message = "[bold] tasks:robot:arm " + "long " * 40 + "line"
    Progress().say(message)

    assert capsys.readouterr().err == message + "\n"


def test_quiet_prints_nothing(clock, capsys):
    progress = Progress(quiet=True, clock=clock)
    progress.say("Running")
    with progress.stage("Training", 100) as advance:
        clock.work(advance, 100, seconds_each=1)

    assert capsys.readouterr() == ("", "")


def test_a_terminal_gets_a_bar_and_its_cursor_back_after_ctrl_c(clock, capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")

    with pytest.raises(KeyboardInterrupt), Progress().stage("Training", 100):
        raise KeyboardInterrupt

    shown = capsys.readouterr().err
    assert "Training" in shown
    assert shown.rindex("\x1b[?25h") > shown.rindex("\x1b[?25l")
