"""The live page in Firefox."""

import signal

import numpy as np
import pytest
from browser import PREFIX, firefox
from credentials import TLS, TOKENS, write_tokens
from monitor import WATCHED

from service import Client, Gateway, copy, endless_steps, eventually, integers, multiply

pytestmark = pytest.mark.skipif(not PREFIX, reason="`./dev test browser` runs it")

ENTER, TAB = "\ue007", "\ue004"
A = integers(4, 4)
HOSTILE = [
    "<img src=x onerror=console.log(1)>",
    '"><script>console.log(2)</script>',
    "' onmouseover='console.log(3)",
    "&lt;b&gt; ${4} \u202ereversed",
    "w" * 256,
]


@pytest.fixture(scope="module")
def browser():
    with firefox() as started:
        yield started


@pytest.fixture
def page(browser):
    """It must log nothing, and ask only its gateway, with no token in a URL."""
    yield browser
    browser.driver.get("about:blank")
    requests, errors = browser.requests.copy(), browser.errors.copy()
    browser.requests.clear()
    browser.errors.clear()
    assert errors == []
    assert any("/api/" in url for url in requests)
    assert [url for url in requests if not url.startswith(browser.origin)] == []
    assert not any(token in url for url in requests for token in TOKENS.values())


@pytest.fixture(scope="module")
def watched():
    with Gateway(*WATCHED, "--ranks=2", "--block-size=32") as gateway:
        yield gateway


def shows(page, selector, expected):
    try:
        eventually(lambda: page.texts(selector) == expected, 30)
    except AssertionError:
        assert page.texts(selector) == expected, page.errors


def test_jobs_move_through_the_lists_and_keep_the_focus(page, watched):
    client = watched.client
    page.open(watched)
    shows(page, "#ranks td:first-child", ["0", "1"])
    shows(page, "#state", ["ready"])
    long = client.submit(*endless_steps(client.upload(np.eye(600))))
    waiting = client.submit(copy(A))
    shows(page, "#running a", [str(long.id)])
    shows(page, "#queue a", [str(waiting.id)])
    page.find("#queue a").send_keys("")
    eventually(lambda: float(page.find("#running progress").get_attribute("value")) > 0)
    eventually(lambda: page.texts("#rates strong")[0] not in ("…", "0 flop/s"))
    client.CancelJob(job_id=long.id)
    shows(page, "#ended .badge", ["succeeded", "cancelled"])
    shows(page, "#ended a:focus", [str(waiting.id)])
    shows(page, "#running", ["No job is running."])


def test_names_stay_text(page, watched):
    client = watched.client
    for name in HOSTILE:
        client.upload(A, name=name)
    job = client.wait(client.submit(copy(A), request_id=HOSTILE[0]))
    page.open(watched, f"#job={job.id}")
    shows(page, "#matrices bdi", HOSTILE)
    shows(page, "#job-summary bdi", HOSTILE[:1])
    assert page.texts("main img, main script, main b, [onmouseover]") == []
    widths = "return [document.documentElement.scrollWidth, innerWidth]"
    content, window = page.driver.execute_script(widths)
    assert content <= window

    client.wait(client.submit(*(copy(A, name=f"m{i}") for i in range(46))))
    shows(page, "#newer", ["Newer"])
    page.find("#newer").send_keys(ENTER)
    shows(page, "#matrices bdi", ["m45"])


def test_a_timeline_is_reached_by_keyboard(page, watched):
    client = watched.client
    matrix = client.upload(integers(600, 600))
    job = client.wait(client.submit(multiply(matrix, matrix), copy((0, 0))))
    page.open(watched)
    shows(page, f"#job-{job.id}", [str(job.id)])
    page.find(f"#job-{job.id}").send_keys(ENTER)
    shows(page, "#job-title:focus", [f"Job {job.id}"])
    shows(page, ".tracks > span", ["Rank 0", "Rank 1"])
    assert len(page.texts(".track .step")) == 4
    assert len(page.texts(".track > *")) == len(client.GetTrace(job_id=job.id).spans)
    assert page.find(".track .compute").rect["width"] > 0
    page.press(TAB)
    page.press(TAB)
    shows(page, "#steps a:focus", ["0 multiply"])
    page.press(ENTER)
    shows(page, ".legend a", ["Step 0 alone. Show all steps"])
    assert page.texts(".step text") == ["multiply"] * 2
    assert len(page.texts(".track .step")) == 2

    beyond_a_double = 2**64 - 1
    page.open(watched, f"#job={beyond_a_double}")
    eventually(lambda: f"there is no job {beyond_a_double};" in page.texts("#job-summary")[0])


def test_another_host_name_gets_only_totals(page, watched):
    page.open(watched, host="other.localhost")
    shows(page, ".notice strong", ["Totals only:"])
    shows(page, "#ranks td:first-child", ["0", "1"])
    assert page.texts("[data-private], #sign-in") == []


def test_a_token_is_asked_for_and_forgotten(page, tmp_path):
    tokens = write_tokens(tmp_path)
    with Gateway(*WATCHED, f"--token-file={tokens}") as gateway:
        for user, token in TOKENS.items():
            Client(gateway.address, token).upload(A, name=f"of {user}")
        page.open(gateway)
        shows(page, "#token:focus", [""])
        page.press("wrong" + ENTER)
        shows(page, "#token-error", ["Refused: the token is not one of this service's."])
        page.press(f" {TOKENS['ada']} {ENTER}")
        shows(page, "#matrices bdi", ["of ada"])
        stored = "return [localStorage.length, sessionStorage.length, document.cookie]"
        assert page.driver.execute_script(stored) == [0, 0, ""]

        page.find("#sign-out").send_keys(ENTER)
        shows(page, "#token:focus", [""])
        assert "of ada" not in page.driver.page_source
        page.press(TOKENS["bob"] + ENTER)
        shows(page, "#matrices bdi", ["of bob"])

        write_tokens(tmp_path, f"ada {TOKENS['ada']}")
        gateway.process.send_signal(signal.SIGHUP)
        shows(page, "#token:focus", [""])
        assert "of bob" not in page.driver.page_source


def test_failures_are_shown_over_https(page, pem):
    with Gateway(*WATCHED, *TLS, "--device=cpu", cwd=pem) as gateway:
        page.open(gateway, scheme="https")
        shows(page, "#ranks td:nth-child(3)", ["cpu"])
        gateway.processes()[-1].kill()
        eventually(lambda: "Last failure:" in page.texts(".notice strong"))
    shows(page, "#state", ["unreachable"])
