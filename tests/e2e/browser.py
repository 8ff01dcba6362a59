"""A real Firefox that reaches nothing but loopback. `./dev test browser` installs it."""

import contextlib
import os
import site
import socketserver
import sys
import threading
from pathlib import Path

from monitor import port_of

PREFIX = os.environ.get("TILEWISE_TEST_BROWSER")
QUIET = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.proxy.failover_direct": False,
    "network.proxy.allow_bypass": False,
    "network.proxy.type": 1,
    "app.update.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
}
LIGHT_SCHEME = {"layout.css.prefers-color-scheme.content-override": 1}


class Browser:
    """Notes every request that its pages make, and all that they log or throw."""

    def __init__(self, driver):
        self.driver, self.requests, self.errors = driver, [], []
        driver.script.add_console_message_handler(lambda entry: self.errors.append(entry.text))
        driver.script.add_javascript_error_handler(lambda entry: self.errors.append(entry.text))
        driver.network.add_event_handler(
            "before_request_sent", lambda event: self.requests.append(event["request"]["url"])
        )

    def open(self, gateway, fragment="", scheme="http", host="127.0.0.1"):
        self.origin = f"{scheme}://{host}:{port_of(gateway)}/"
        self.driver.get(self.origin + fragment)

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def texts(self, selector):
        """Of the elements that can be seen, all at one moment."""
        script = """return [...document.querySelectorAll(arguments[0])]
            .filter((node) => node.checkVisibility()).map((node) => node.textContent)"""
        return self.driver.execute_script(script, selector)

    def press(self, keys):
        self.driver.switch_to.active_element.send_keys(keys)


@contextlib.contextmanager
def firefox():
    prefix = Path(PREFIX)
    site.addsitedir(prefix / f"lib/python3.{sys.version_info.minor}/site-packages")
    from selenium import webdriver

    # What the settings miss goes to a proxy that hangs up. Loopback passes by it.
    with socketserver.TCPServer(("127.0.0.1", 0), socketserver.BaseRequestHandler) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        options = webdriver.FirefoxOptions()
        options.binary_location = str(prefix / "bin/FirefoxApp/firefox")
        options.add_argument("--headless")
        options.enable_bidi = options.accept_insecure_certs = True
        settings = QUIET | LIGHT_SCHEME
        for scheme in ("http", "ssl"):
            settings[f"network.proxy.{scheme}"] = "127.0.0.1"
            settings[f"network.proxy.{scheme}_port"] = proxy.server_address[1]
        for name, value in settings.items():
            options.set_preference(name, value)
        found = {"LD_LIBRARY_PATH": f"{prefix}/lib", "FONTCONFIG_PATH": f"{prefix}/etc/fonts"}
        # With a driver's path, Selenium downloads nothing.
        service = webdriver.FirefoxService(f"{prefix}/bin/geckodriver", env=os.environ | found)
        try:
            with webdriver.Firefox(options, service) as driver:
                yield Browser(driver)
        finally:
            proxy.shutdown()
