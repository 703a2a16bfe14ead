"""A real mosquitto on loopback, and a client that plays the sensors and listens to everything."""

import getpass
import json
import socket
import subprocess
import threading

from paho.mqtt.client import CallbackAPIVersion, Client

from .harness import PATIENCE, eventually, free_port, program


class Broker:
    def __init__(self, folder, secure="", queued=0):
        """`secure` is the settings of a second listener."""
        self.port, self.secure_port, self._config = free_port(), free_port(), folder / "mosquitto.conf"
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self._config.write_text(
            f"user {getpass.getuser()}\nper_listener_settings true\n"
            f"max_queued_messages {queued}\nset_tcp_nodelay true\n"
            "allow_duplicate_messages true\n"  # a copy for each subscription that matches
            f"listener {self.port} 127.0.0.1\nallow_anonymous true\n"
            + (f"listener {self.secure_port} 127.0.0.1\n{secure}\n" if secure else "")
        )

    def start(self):
        self.process = subprocess.Popen([program("mosquitto"), "-c", self._config], stderr=subprocess.DEVNULL)
        eventually(self._listens)
        self.heard, subscribed = [], threading.Event()
        self._client = Client(CallbackAPIVersion.VERSION2)
        self._client.on_message = lambda _, __, message: self.heard.append((message.topic, message.payload))
        self._client.on_subscribe = lambda *_: subscribed.set()
        self._client.connect("127.0.0.1", self.port)
        self._client.subscribe("#")
        self._client.loop_start()
        assert subscribed.wait(PATIENCE)
        return self

    def stop(self):
        self._client.disconnect()
        self._client.loop_stop()
        self.process.kill()
        self.process.wait()

    def publish(self, topic, payload, qos=1, retain=False):
        text = json.dumps(payload) if isinstance(payload, dict) else payload
        self._client.publish(topic, text, qos, retain).wait_for_publish(PATIENCE)

    def latest_on(self, topic):
        return dict(self.heard).get(topic)

    def json_on(self, topic):
        return [json.loads(payload) for heard, payload in self.heard if heard == topic and payload]

    def _listens(self):
        assert self.process.poll() is None, "mosquitto did not start"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
