// The form for a stream's settings. Only what is edited is sent, so that other people's changes hold too.

import { $, write } from "./dom.js";
import { reasonOf, request, streamPath } from "./service.js";

const form = $("settings");
const fields = [...form.querySelectorAll("[name]")];
const edits = new Map(); // by key: its new value, or undefined to inherit it; and its own value before
let subject = null; // the stream's description

const fieldBox = (field) => field.closest(".field");
const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);

/** The stream's own settings, with the edits. Those of another model than the chosen one are left behind. */
function edited(own) {
  const all = { ...own, ...Object.fromEntries([...edits].map(([key, { value }]) => [key, value])) };
  const isKept = ([key, value]) => value !== undefined && form.elements[key] && !fieldBox(form.elements[key]).hidden;
  return Object.fromEntries(Object.entries(all).filter(isKept));
}

/** What to draw a preview with, as JSON; empty if nothing is edited. */
export const triedSettings = () => (subject && edits.size ? JSON.stringify(edited(subject.own)) : "");

export function noteSettings(text, className = "quiet") {
  Object.assign($("settings-note"), { textContent: text, className });
}

function showValue(field, value) {
  if (field.type === "checkbox") field.checked = value;
  else if (value === null && field.dataset.default !== "null") field.value = "none";
  else field.value = [value].flat().join(field.dataset.separator);
}

export function showSettings(stream) {
  const isOther = stream?.name !== subject?.name;
  if (isOther) {
    edits.clear();
    noteSettings("");
  }
  subject = stream;
  if (!stream) return;
  for (const field of fields) {
    const key = field.name;
    const inherited = stream.inherited[key] ?? { value: JSON.parse(field.dataset.default), source: "the default" };
    const isOwn = edits.has(key) ? edits.get(key).value !== undefined : key in stream.own;
    const value = key === "unit" ? stream.unit : stream.settings[key];
    if (isOther || (field !== document.activeElement && !(isOwn && edits.has(key))))
      showValue(field, edits.has(key) ? inherited.value : value);
    const source = isOwn ? "set for this stream" : `from ${inherited.source}`;
    write(fieldBox(field).querySelector(".source"), edits.has(key) ? `${source}, not saved yet` : source);
    fieldBox(field).querySelector("button").hidden = !isOwn;
  }
  for (const box of form.querySelectorAll("[data-methods]")) {
    box.hidden = !box.dataset.methods.split(" ").includes(form.elements.method.value);
  }
  $("discard").disabled = !edits.size;
}

async function save() {
  const path = streamPath(subject.name);
  const found = await request(path);
  const { own, name } = await found.json();
  if (name !== subject?.name) return null;
  const clashes = [...edits].filter(([key, { before }]) => !same(before, own[key]));
  for (const [key, edit] of clashes) edit.before = own[key];
  if (clashes.length) {
    const theirs = clashes
      .map(([key]) => `${key} to ${JSON.stringify(own[key] ?? "the inherited value")}`)
      .join(" and ");
    throw Object.assign(new Error(`Someone else has just set ${theirs}. Save again to replace that.`), { status: 412 });
  }
  const headers = { "If-Match": found.headers.get("ETag") };
  const saved = await request(path, {}, { method: "PUT", body: JSON.stringify(edited(own)), headers, seconds: 300 });
  return name === subject?.name ? saved.json() : null;
}

export function startSettings(onChange) {
  let waiting;
  const changed = (stream = subject) => {
    showSettings(stream);
    clearTimeout(waiting);
    waiting = setTimeout(onChange, 300);
  };
  const edit = (key, value) => {
    edits.set(key, { before: subject.own[key], ...edits.get(key), value });
    noteSettings("The chart shows a preview. Nothing is saved yet.");
    changed();
  };
  for (const field of fields) {
    field.oninput = () => edit(field.name, field.type === "checkbox" ? field.checked : field.value.trim() || undefined);
    fieldBox(field).querySelector("button").onclick = () => edit(field.name, undefined);
  }
  $("discard").onclick = () => {
    edits.clear();
    noteSettings("");
    changed();
  };
  form.onsubmit = async (event) => {
    event.preventDefault();
    noteSettings("Saving… A model's first use takes half a minute.");
    try {
      const sent = new Set(edits.values());
      const stream = await save();
      if (!stream) return;
      for (const [key, made] of edits) {
        if (sent.has(made)) edits.delete(key);
        else made.before = stream.own[key];
      }
      const rest = edits.size ? " What you have changed since is not saved yet." : "";
      noteSettings(`Saved. They hold from the next reading, and past estimates stay as they were.${rest}`);
      changed(stream);
    } catch (error) {
      noteSettings(`Not saved. ${reasonOf(error)}`, "error");
    }
  };
}
