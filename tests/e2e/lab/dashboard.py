"""The dashboard in Chromium, used by mouse, finger and keyboard."""
from selenium.webdriver import ActionChains, Keys

from .browser import Browser
from .wire import eventually


class Dashboard(Browser):
    def open(self, proxy, view="", width=1300, height=1100, touch=False):
        cdp = self.driver.execute_cdp_cmd
        cdp("Emulation.setDeviceMetricsOverride",
            {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": touch})
        cdp("Emulation.setTouchEmulationEnabled", {"enabled": touch})
        self.driver.get(f"http://127.0.0.1:{proxy.admin_port}/#/{view}")
        if not touch:
            self.point_at(self.find("h1"))
        return self

    def script(self, text, *arguments):
        return self.driver.execute_script(text, *arguments)

    def point_at(self, element):
        ActionChains(self.driver, duration=0).move_to_element(element).perform()

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def tap(self, element):
        x, y = self.script("""arguments[0].scrollIntoView({block: 'nearest'});
            const box = arguments[0].getBoundingClientRect();
            return [box.x + box.width / 2, box.y + box.height / 2]""", element)
        for kind, points in ("touchStart", [{"x": x, "y": y}]), ("touchEnd", []):
            self.driver.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    def type(self, selector, text):
        """Replaces what a field holds."""
        field = self.find(selector)
        field.send_keys(Keys.CONTROL, "a")
        field.send_keys(Keys.BACKSPACE, text)

    def go(self, view):
        self.find("nav a", view).click()

    def rows(self, count):
        """Waits until the list has that many requests."""
        eventually(lambda: len(self.all("#live a")) == count)
        return self.all("#live a")

    def inspect(self, text=""):
        self.find("#live a", text).click()
        return self.find("#inspection .story")

    def submit_fault(self):
        self.find("#fault-submit").click()
        eventually(lambda: not self.all("dialog[open]"))

    def steps(self):
        return [step.text.split("\n")[0] for step in self.all("#inspection .step")]

    def is_on_screen(self, element):
        return self.script("""const box = arguments[0].getBoundingClientRect();
            return box.top >= 0 && box.bottom <= innerHeight + 1 && box.right <= innerWidth""", element)

    def errors(self):
        return [entry["message"] for entry in self.driver.get_log("browser") if entry["level"] == "SEVERE"]
