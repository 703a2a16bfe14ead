// The list of streams, the choice of one, and which panel shows.

const LISTED = 200;
let refreshes = 0, refreshTimer;

const chosen = () => new URLSearchParams(location.hash.slice(1)).get("stream");
const linkTo = (stream) => `#${new URLSearchParams({ stream })}`;

function showPanel(shown) {
  for (const id of ["login", "welcome", "main"]) $(id).hidden = id !== shown;
}

const breakable = (name) => name.split(/(?<=[/,.])/).flatMap((part) => [part, document.createElement("wbr")]);

function listItem() {
  const link = document.createElement("a");
  link.append(...["name", "value", "age"].map((className) => Object.assign(document.createElement("span"), { className })));
  const item = document.createElement("li");
  item.append(link);
  return item;
}

/** Items are changed in place, so that a click or the keyboard's focus survives a refresh. */
function showList({ streams, next }) {
  const list = $("streams");
  while (list.children.length > streams.length) list.lastChild.remove();
  streams.forEach((stream, i) => {
    const link = (list.children[i] ?? list.appendChild(listItem())).firstChild;
    link.href = linkTo(stream.name);
    link.ariaCurrent = stream.name === chosen();
    const [name, value, age] = link.children;
    if (name.textContent !== stream.name) name.replaceChildren(...breakable(stream.name));
    value.textContent = formatNumber(stream.latest?.smooth);
    age.textContent = formatAge(stream.age);
  });
  $("list-note").textContent = next ? `These are the first ${LISTED}. Search to find others.` : streams.length ? "" : "No stream matches.";
}

function showDetail(stream) {
  $("detail").hidden = !stream;
  if (!stream) {
    view.unfollow();
    view.name = null;
    return;
  }
  const { name, latest, readings, age } = stream;
  $("name").textContent = name;
  $("value").textContent = formatNumber(latest?.smooth);
  const facts = latest ? [`± ${formatNumber(latest.std, 2)}`, latest.status, `${formatAge(age)} ago`] : [];
  $("facts").textContent = [...facts, plural(readings, "reading")].join(" · ");
  if (name !== view.name) {
    showChart(name, readings);
    showSettings(stream.settings);
  }
}

function showWelcome() {
  const header = token() ? ' -H "Authorization: Bearer $STREAMKERN_TOKEN"' : "";
  const example = `curl ${root}v1/readings${header} -d '{"stream": "kitchen/temperature", "value": 21.5}'`;
  if ($("example").textContent !== example) $("example").textContent = example; // keeps a selection
}

async function refresh() {
  const turn = ++refreshes;
  clearTimeout(refreshTimer);
  try {
    const page = await ask("v1/streams", { search: $("search").value, limit: LISTED });
    const absent = (error) => (error.status === 404 ? null : Promise.reject(error));
    const stream = (chosen() && (await ask(streamPath(chosen())).catch(absent))) || page.streams[0];
    if (turn !== refreshes) return;
    if (stream && stream.name !== chosen()) history.replaceState(null, "", linkTo(stream.name));
    showPanel(page.total ? "main" : "welcome");
    $("count").textContent = page.total ? plural(page.total, "stream") : "";
    $("trouble").textContent = "";
    showWelcome();
    showList(page);
    showDetail(stream);
  } catch (error) {
    if (turn !== refreshes) return;
    if (error.status === 401) return askForToken();
    $("trouble").textContent = error.status ? error.message : "Cannot reach the service. Trying again…";
  }
  refreshTimer = setTimeout(refresh, 1000);
}

function askForToken() {
  $("login-error").textContent = token() ? "That is not the token." : "";
  sessionStorage.removeItem("token");
  showDetail(null);
  showPanel("login");
}

$("login").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", $("token").value.trim().replace(/[^ -~]/g, "?")); // a header holds only ASCII
  refresh();
};
$("search").oninput = window.onhashchange = refresh;
refresh();
