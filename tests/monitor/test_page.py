import http.client
import signal
import sys
from contextlib import closing, contextmanager

import pytest
from playwright.sync_api import expect

from support.browser import chromium
from support.programs import Program
from support.scripted import ScriptedService, invalid
from support.service import Service, breathing, free_port, wait_for

expect.set_options(timeout=30_000)
HOSTILE = "<img src=x onerror=alert(1)>\"'&amp;$$\\x$$"
# The data that the plots hold, as a list of columns for each thing drawn.
PLOTTED = """Bokeh.documents.flatMap((d) => [...d.all_models])
    .filter((model) => model.type === "GlyphRenderer" && model.data_source.get_length())
    .map((model) => ({ kind: model.glyph.type, marker: model.glyph.marker?.value, ...model.data_source.data }))"""


def fetch(address, path, method="GET", **headers):
    with closing(http.client.HTTPConnection(address, timeout=30)) as connection:
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read().decode()


def answers(address):
    try:
        return fetch(address, "/")
    except ConnectionError:
        return None


@contextmanager
def start_monitor(service, address):
    script = "import sys; from forebreath.monitor.server import run_monitor; run_monitor(*sys.argv[1:], None)"
    with Program(sys.executable, "-c", script, address, service.output, service.control) as monitor:
        wait_for(lambda: answers(address), what=monitor.output)
        yield monitor
        assert monitor.output() == ""


@pytest.fixture(scope="module")
def running():
    address = f"127.0.0.1:{free_port()}"
    with ScriptedService(offset=500) as service, start_monitor(service, address):
        yield service, address


@pytest.fixture
def service(running):
    running[0].reset()
    running[0].targets["liver"] = {}
    return running[0]


@pytest.fixture
def address(running):
    return running[1]


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@contextmanager
def visit(browser, address):
    """The page, which must raise no error, open no dialog and ask no other site for anything."""
    faults = []
    with browser.new_page(viewport={"width": 1280, "height": 800}) as page:
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith(f"http://{address}/") or faults.append(request.url))
        page.goto(f"http://{address}/")
        yield page
    assert not faults


@pytest.fixture
def page(browser, service, address):
    with visit(browser, address) as page:
        expect(page.locator(".status")).to_have_text("✔ OK")
        yield page


def plotted(page, kind, marker=None):
    def find():
        return [data for data in page.evaluate(PLOTTED) if (data["kind"], data.get("marker")) == (kind, marker)]

    return wait_for(find, what=kind)


def test_shows_the_figures_and_each_status_in_words(page, service):
    expect(page.locator(".error")).to_contain_text("0.0 mmwithin 2.5 mm")
    expect(page.locator(".bound")).to_contain_text("1.0 mmwithin 2.5 mm")
    expect(page.locator("tbody td")).to_have_text(["● cine", "50.0 Hz", "0.02 s", "live"])
    expect(page.locator(".simulated")).to_be_hidden()
    service.targets["liver"] = {"simulated": True, "epoch": 1, "position": [10.0, -20.0, 100.4]}
    expect(page.locator(".error")).to_contain_text("3.1 mm▲ ABOVE 2.5 mm")
    expect(page.locator(".simulated")).to_be_visible()
    for status, label in [("warming_up", "WARMING UP"), ("unreliable", "UNRELIABLE"), ("stale", "STALE")]:
        service.targets["liver"] = invalid(status, f"the cause of {status}")
        expect(page.locator(".status")).to_contain_text(label)
        expect(page.locator(".reason")).to_have_text(f"the cause of {status}")
    service.targets["liver"] = {"valid_until": 0.0}
    expect(page.locator(".status")).to_contain_text("EXPIRED")
    expect(page.locator("#summary")).to_have_text("0 of 1 target OK")


def test_plots_measurements_in_the_output_frame_retrainings_and_only_usable_predictions(page, service):
    page.select_option("select", "0")  # The measurements come in RAS.
    wait_for(lambda: [data["y"][0] for data in page.evaluate(PLOTTED) if "size" in data] == [10])
    service.targets["liver"] = invalid("unreliable", "lost") | {"position": [666.0] * 3}
    service.report = {"retrainings": 1}
    assert len(plotted(page, "Scatter", "inverted_triangle")[0]["t"]) == 1
    assert {y for outline in plotted(page, "Patches")[0]["y"] for y in outline} == {9, 11}
    assert not any(666 in data.get("y", []) for data in plotted(page, "Line"))


def test_hostile_text_stays_text(page, service):
    stream = {"reference": True, "live": False, "rate": None, "age": None}
    service.report, service.problems = {"streams": {HOSTILE: stream}}, [HOSTILE]
    service.targets = {HOSTILE: invalid("stale", HOSTILE), "__proto__": {}}
    expect(page.locator(".name")).to_have_text([HOSTILE, "__proto__"])
    expect(page.locator("nav button:visible")).to_have_text([f"■ {HOSTILE}", "✔ __proto__"])
    for selector in (".reason", "tbody td", ".streams", "#problems"):
        expect(page.locator(selector).first).to_contain_text(HOSTILE)
    assert page.locator("img").count() == 0


def test_a_frozen_service_raises_the_alarm_and_its_return_clears_it(page, service):
    service.frozen = True
    expect(page.locator("#alarm h2")).to_contain_text("SERVICE NOT RESPONDING")
    expect(page.locator(".status")).to_have_text("? UNKNOWN")
    expect(page.locator(".bound b")).to_have_text("–")
    service.frozen = False
    expect(page.locator(".status")).to_have_text("✔ OK")
    expect(page.locator("#alarm")).to_be_hidden()


def test_a_frozen_monitor_raises_the_alarm_too(browser, service):
    address = f"127.0.0.1:{free_port()}"
    with start_monitor(service, address) as monitor, visit(browser, address) as page:
        expect(page.locator(".status")).to_have_text("✔ OK")
        monitor.process.send_signal(signal.SIGSTOP)
        expect(page.locator("#alarm h2")).to_contain_text("NO CONNECTION")
        monitor.process.send_signal(signal.SIGCONT)
        expect(page.locator(".status")).to_have_text("✔ OK")
        monitor.stop()


def test_a_real_service_with_keys_serves_the_page_and_metrics_and_its_death_shows(browser, cli, tmp_path):
    cli("keygen", tmp_path / "keys")
    with Service(monitor=True, predictor="linear", keys=tmp_path / "keys/service.key") as service:
        wait_for(lambda: answers(service.monitor), what=service.log)
        with visit(browser, service.monitor) as page:
            expect(page.locator("#empty")).to_be_visible()
            with breathing(service, HOSTILE, keys=tmp_path / "keys/scanner.key"):
                expect(page.locator(".name")).to_have_text(HOSTILE)
                wait_for(lambda: any("size" in data for data in page.evaluate(PLOTTED)))
            status, text = fetch(service.monitor, "/metrics")
            assert (status, "# TYPE forebreath_" in text) == (200, True)
            service.process.kill()
            expect(page.locator("#alarm h2")).to_contain_text("NO CONNECTION")
            expect(page.locator(".status")).to_have_text("? UNKNOWN")


@pytest.mark.parametrize("path", ["/", "/events", "/metrics"])
@pytest.mark.parametrize("host", ["elsewhere.example", "127.0.0.1.elsewhere.example:80", "localhost.example", "", "["])
def test_refuses_a_foreign_host_header(address, path, host):
    assert fetch(address, path, Host=host)[0] == 400


@pytest.mark.parametrize("host", ["localhost:8570", "LOCALHOST", "192.0.2.7:8570", "[::1]:8570"])
def test_accepts_its_own_names_and_any_address_in_the_host_header(service, address, host):
    assert fetch(address, "/metrics", Host=host) == (200, "up 1\n")


def test_is_read_only_and_serves_nothing_beside_the_page(address):
    assert {fetch(address, path, "POST")[0] for path in ("/", "/events", "/metrics")} == {405}
    assert {fetch(address, path)[0] for path in ("/../server.py", "/bokeh/../../../__init__.py")} == {404}
