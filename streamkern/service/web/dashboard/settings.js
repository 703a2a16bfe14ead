// The form for a stream's settings.

const form = $("settings");
const textFields = [...form.querySelectorAll("input:not([type=checkbox])")];

function showSettings(settings) {
  form.elements.method.value = settings.method ?? "auto";
  form.elements.robust.checked = settings.robust ?? true;
  for (const field of textFields) field.value = settings[field.name] ?? "";
  showFieldsOfMethod();
  noteSettings("");
}

function showFieldsOfMethod() {
  for (const label of form.querySelectorAll("[data-methods]")) {
    label.hidden = !label.dataset.methods.split(" ").includes(form.elements.method.value);
  }
}

function readSettings() {
  const settings = { method: form.elements.method.value, robust: form.elements.robust.checked };
  for (const field of textFields) {
    const text = field.parentElement.hidden ? "" : field.value.trim();
    settings[field.name] = text === "" ? null : Number.isFinite(Number(text)) ? Number(text) : text;
  }
  return settings;
}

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
