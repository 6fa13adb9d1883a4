"""Headless Chromium, found on PATH."""
import contextlib
import os
import shutil

from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.chrome.service import Service

from .wire import eventually


class Browser:
    def __init__(self, lab, *flags):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium") or shutil.which("chromium-browser")
        for flag in ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
                     "--disable-background-networking", "--disable-component-update", "--window-size=1200,1100",
                     "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                     f"--user-data-dir={lab.scratch('profile')}", *flags] + ["--no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(flag)
        options.ignore_local_proxy_environment_variables()
        self.driver = webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)
        lab.callback(self.driver.quit)

    @classmethod
    def through(cls, lab, proxy):
        """Only api.test goes to the proxy, so that the browser's own requests go nowhere."""
        return cls(lab, "--ignore-certificate-errors", "--proxy-pac-url=data:,function FindProxyForURL(url, host) {"
                   f" return host == 'api.test' ? 'PROXY 127.0.0.1:{proxy.port}' : 'DIRECT' }}")

    def all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def find(self, selector, text=""):
        """Waits for a visible element that has the text."""
        def look():
            with contextlib.suppress(StaleElementReferenceException):
                return next((each for each in self.all(selector) if each.is_displayed() and text in each.text), None)
        try:
            return eventually(look)
        except AssertionError:
            raise AssertionError(f"no {selector} with {text!r} in:\n{self.all('body')[0].text}") from None
