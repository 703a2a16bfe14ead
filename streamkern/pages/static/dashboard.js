// Which panel shows, and whether the service is answering.

import { changeView, inView } from "./address.js";
import { $, write } from "./dom.js";
import { refreshFleet, startFleet } from "./fleet.js";
import { refreshSensor, startSensor } from "./sensor.js";
import { repeatedly, request, root, token } from "./service.js";

const PATIENCE = 3; // seconds
let seenAddress = "";

function showPanel(shown) {
  for (const id of ["login", "welcome", "main"]) $(id).hidden = id !== shown;
}

/** Wraps a refresh. It waits while the token is asked for, and leaves a lack of answers to `watch`. */
const guarded = (work) => async (isLatest) => {
  try {
    if ($("login").hidden) await work(isLatest);
  } catch (error) {
    if (error.status === 401 && $("login").hidden) {
      write($("login-error"), token() ? "That is not the token." : "");
      sessionStorage.removeItem("token");
      showPanel("login");
      $("token").focus();
    } else if (error.status === 400 && inView().size > 1) {
      location.hash = new URLSearchParams({ stream: inView().get("stream") ?? "" }); // a mistyped address
    }
  }
};

const keepFleet = repeatedly(
  guarded(async (isLatest) => {
    const page = await refreshFleet(isLatest);
    if (!page) return;
    const header = token() ? ' -H "Authorization: Bearer $STREAMKERN_TOKEN"' : "";
    write($("example"), `curl ${root}v1/readings${header} -d '{"stream": "kitchen/temperature", "value": 21.5}'`);
    showPanel(page.total || inView().get("stream") ? "main" : "welcome");
    const fullest = page.streams.toSorted((a, b) => b.readings - a.readings)[0];
    if (fullest && !inView().get("stream")) changeView({ stream: fullest.name });
  }),
);

const keepSensor = repeatedly(
  guarded(async (isLatest) => {
    const address = location.hash;
    await refreshSensor(isLatest, address !== seenAddress);
    if (isLatest()) seenAddress = address;
  }),
);

async function watch() {
  let trouble = "";
  try {
    await request("healthz", {}, { seconds: PATIENCE });
  } catch (error) {
    trouble = error.status ? `The service is in trouble: ${error.message}` : "The service is not answering.";
    trouble += " What you see may be out of date.";
  }
  write($("trouble"), trouble);
  document.body.classList.toggle("outdated", Boolean(trouble));
  setTimeout(watch, 1000);
}

function refreshAll() {
  keepFleet();
  keepSensor();
}

$("login").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", $("token").value.trim());
  showPanel(null);
  refreshAll();
};
addEventListener("hashchange", refreshAll);
document.addEventListener("visibilitychange", refreshAll);
startFleet(keepFleet);
startSensor();
refreshAll();
watch();
