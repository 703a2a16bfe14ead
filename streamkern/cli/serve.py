"""`streamkern serve`."""

import os
from pathlib import Path
from typing import Any

import click

from streamkern.cli.smoothing import SmoothingOptions, smoothing_options
from streamkern.cli.terminal import announce_compiling
from streamkern.declarations.settings import duration
from streamkern.declarations.times import seconds

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_MQTT_OPTIONS = ("topics", "fields", "prefix", "ha_discovery", "ca_file", "cert_file", "key_file")
data_option = click.option(
    "--data",
    type=click.Path(file_okay=False, path_type=Path),
    default="streamkern-data",
    metavar="DIR",
    show_default=True,
    help="The folder of the database.",
)


@click.command()
@data_option
@click.option(
    "--host", default="127.0.0.1", show_default=True, help="Any but loopback needs STREAMKERN_TOKEN."
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="P",
    default=8000,
    show_default=True,
    help="0 takes any free one.",
)
@click.option(
    "--retain", metavar="D", help="Delete readings older than this, e.g. 30d. By default all are kept."
)
@click.option(
    "--max-streams", type=click.IntRange(1), metavar="N", help="Refuse to make more streams than this."
)
@click.option("--sample", is_flag=True, help="Play a real flow log and some simulated sensors into it.")
@click.option("--tls-cert", type=_FILE, help="Serve HTTPS with this PEM certificate chain.")
@click.option("--tls-key", type=_FILE, help="Its private key, if that is another file.")
@click.option(
    "--mqtt", "url", metavar="URL", help="A broker: mqtt://[user[:password]@]host[:port], or mqtts://."
)
@click.option(
    "--topic", "topics", metavar="T", multiple=True, help="Subscribe to this, with + and # as wildcards."
)
@click.option(
    "--field", "fields", metavar="F", multiple=True, help="Take only these fields of JSON payloads."
)
@click.option("--prefix", metavar="P", help="Publish estimates on P/<stream>.  [default: streamkern]")
@click.option("--ha-discovery", is_flag=True, help="Announce each stream to Home Assistant as a sensor.")
@click.option("--mqtt-ca", "ca_file", type=_FILE, help="Trust this certificate authority for the broker.")
@click.option("--mqtt-cert", "cert_file", type=_FILE, help="Show the broker this PEM client certificate.")
@click.option("--mqtt-key", "key_file", type=_FILE, help="Its private key, if that is another file.")
@smoothing_options
def serve(smoothing: SmoothingOptions, retain: str | None, url: str | None, **given: Any) -> None:
    """Smooth live sensors, keep the results, and show them on a dashboard.

    Readings come by HTTP, WebSocket, InfluxDB line protocol or MQTT. The smoothing options are the defaults
    for all streams or, given as PATTERN=VALUE, for some. SIGHUP has the --config file read again.
    """
    given = {name: value for name, value in given.items() if value not in (None, ())}
    mqtt = {name: given.pop(name) for name in _MQTT_OPTIONS if name in given}
    if url is None and any(mqtt.values()):
        raise click.UsageError("--topic, --field, --prefix, --ha-discovery and --mqtt-* need --mqtt URL")
    if url is not None and "topics" not in mqtt:
        raise click.UsageError("--mqtt needs at least one --topic, such as --topic 'sensors/#'")
    if "tls_key" in given and "tls_cert" not in given:
        raise click.UsageError("--tls-key needs --tls-cert")
    if retain is not None and not isinstance(duration(retain), str):
        raise click.UsageError(f"--retain needs a unit, as in {retain}d for days: what is older is deleted")

    from streamkern.service import server
    from streamkern.service.mqtt.options import MqttOptions

    announce_compiling()
    options = server.ServerOptions(
        token=os.environ.get("STREAMKERN_TOKEN", "").strip() or None,
        config=smoothing.rules,
        retain=None if retain is None else seconds(retain, "--retain"),
        mqtt=None
        if url is None
        else MqttOptions(url, password=os.environ.get("STREAMKERN_MQTT_PASSWORD"), **mqtt),
        **given,
    )
    server.serve(options)
