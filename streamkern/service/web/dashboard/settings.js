// The form for a stream's settings.

const form = $("settings");
const fields = [...form.querySelectorAll("[name]")];

function showSettings(settings) {
  for (const field of fields) {
    const value = settings[field.name];
    if (field.type === "checkbox") field.checked = value;
    else if (value === null && field.dataset.default !== "null") field.value = "none";
    else field.value = [value].flat().join(field.dataset.separator);
  }
  showFieldsOfMethod();
  noteSettings("");
}

function showFieldsOfMethod() {
  for (const label of form.querySelectorAll("[data-methods]")) {
    label.hidden = !label.dataset.methods.split(" ").includes(form.elements.method.value);
  }
}

function readValue(written) {
  const text = written.trim();
  return text === "" ? null : Number.isFinite(Number(text)) ? Number(text) : text;
}

function readField(field) {
  const { separator, default: usual } = field.dataset;
  if (field.parentElement.hidden || field.value.trim() === "") return JSON.parse(usual);
  if (field.type === "checkbox") return field.checked;
  if (JSON.stringify(field.value.trim()) === usual) return JSON.parse(usual);
  return separator ? field.value.split(separator).map(readValue) : readValue(field.value);
}

const readSettings = () => Object.fromEntries(fields.map((field) => [field.name, readField(field)]));

function noteSettings(text, kind = "quiet") {
  Object.assign($("settings-note"), { textContent: text, className: kind });
}

async function saveSettings(settings) {
  const name = view.name;
  noteSettings("Applying… A method's first use takes some seconds.");
  try {
    const stream = await ask(streamPath(name), {}, { method: "PUT", body: JSON.stringify(settings) });
    if (name !== view.name) return;
    showSettings(stream.settings);
    noteSettings("Saved. They hold from the next reading; the history is kept.");
  } catch (error) {
    noteSettings(error.message, "error");
  }
}

form.elements.method.onchange = showFieldsOfMethod;
form.onsubmit = (event) => (event.preventDefault(), saveSettings(readSettings()));
$("defaults").onclick = () => saveSettings({});
