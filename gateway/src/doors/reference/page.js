// Draws the OpenAPI document. A route's details, and a field's own fields, are drawn when they are first opened.

const api = await (await fetch("/openapi.json")).json();
const EXAMPLES = { string: "", integer: 0, number: 0, boolean: false, array: [] };

/** Strings among the children become text, never markup. */
function element(name, properties, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children.flat().filter(Boolean));
  return made;
}

const code = (text) => element("code", {}, text);
const quiet = (text) => element("span", { className: "quiet" }, ` ${text}`);
const prose = (text) =>
  text &&
  element(
    "p",
    {},
    text.split("`").map((part, index) => (index % 2 ? code(part) : part)),
  );
const titled = (title, content) => (content ? [element("h3", {}, title), content] : []);
const list = (items) => items.length > 0 && element("ul", {}, items);

function folded(properties, summary, draw) {
  const details = element("details", properties, element("summary", {}, summary));
  details.addEventListener("toggle", () => details.append(element("div", {}, draw().flat())), { once: true });
  return details;
}

/** The schema itself: past references, the choice between it and null, and the parts that it is put together from. */
function resolved(schema = {}) {
  if (schema.$ref) return resolved(api.components.schemas[schema.$ref.split("/").at(-1)]);
  if (schema.contentSchema) return resolved(schema.contentSchema);
  const choices = schema.oneOf?.filter((choice) => choice.type !== "null");
  if (choices?.length === 1) return { ...resolved(choices[0]), description: choices[0].description };
  const parts = schema.allOf?.map(resolved).reverse();
  if (!parts) return schema;
  const properties = Object.assign({}, ...parts.map((part) => part.properties));
  return { ...schema, type: "object", properties, required: parts.flatMap((part) => part.required ?? []) };
}

function typeName(schema) {
  const { type, items, format, enum: values } = resolved(schema);
  if (values) return values.join(" | ");
  if (items) return `list of ${typeName(items)}`;
  return format ?? [type ?? "any"].flat().find((name) => name !== "null");
}

function field(name, schema, isRequired, description = schema.description ?? resolved(schema).description) {
  const head = [code(name), quiet(typeName(schema) + (isRequired ? ", required" : ""))];
  const { properties, oneOf } = resolved(resolved(schema).items ?? schema);
  const line = properties || oneOf ? folded({}, head, () => [fields(schema)]) : head;
  return element("li", {}, line, prose(description));
}

function fields(schema) {
  const { properties = {}, required = [], oneOf } = resolved(resolved(schema).items ?? schema);
  if (oneOf) return list(oneOf.map((it) => field(resolved(it).properties?.type?.enum?.[0] ?? "one of", it)));
  return list(Object.entries(properties).map(([name, it]) => field(name, it, required.includes(name))));
}

function response([status, { description, content = {} }]) {
  const head = [code(status), quiet(Object.keys(content).join(", "))];
  const shapes = Object.values(content).map((it) => fields(it.schema));
  return element("li", {}, shapes.some(Boolean) ? folded({}, head, () => shapes) : head, prose(description));
}

function example(schema) {
  const { properties, required = [], examples } = resolved(schema);
  if (examples) return examples[0];
  const blank = ({ enum: values, type }) => values?.[0] ?? EXAMPLES[type] ?? {};
  return Object.fromEntries(required.map((name) => [name, blank(resolved(properties[name]))]));
}

/** A form that sends the request, and shows the answer as it arrives. */
function trial(method, path, { parameters, requestBody }) {
  const inputs = parameters.map((it) => element("input", { required: it.required }));
  const json = requestBody?.content["application/json"];
  const editor =
    json && element("textarea", { rows: 6, value: JSON.stringify(json.example ?? example(json.schema), null, 2) });
  const picker = requestBody && !json && element("input", { type: "file" });
  const output = element("pre", { tabIndex: 0, hidden: true });
  let sending;

  async function send() {
    const [query, key] = [new URLSearchParams(), document.getElementById("key").value.trim()];
    const headers = { "caravan-csrf": "1", accept: "application/json, text/event-stream" };
    if (key) headers.authorization = `Bearer ${key}`;
    if (json) headers["content-type"] = "application/json";
    let address = path;
    for (const [index, { name, in: place }] of parameters.entries()) {
      const { value } = inputs[index];
      if (place === "path") address = address.replace(`{${name}}`, encodeURIComponent(value));
      else if (value && place === "query") query.set(name, value);
      else if (value) headers[name] = value;
    }
    const body = editor?.value ?? picker?.files?.[0];
    const answer = await fetch(`${address}?${query}`, { method, headers, body, signal: sending.signal });
    output.textContent = `${answer.status} ${answer.statusText}\n\n`;
    if (/[/+]json/.test(answer.headers.get("content-type"))) {
      return output.append(JSON.stringify(await answer.json(), null, 2));
    }
    const reader = answer.body?.pipeThrough(new TextDecoderStream()).getReader();
    for (let read; (read = await reader?.read()) && !read.done;) output.append(read.value);
  }

  function onsubmit(event) {
    event.preventDefault();
    sending?.abort();
    sending = new AbortController();
    Object.assign(output, { hidden: false, textContent: "" });
    send().catch((error) => error.name !== "AbortError" && output.append(String(error)));
  }

  const row = (...children) => element("div", { className: "row" }, ...children);
  const labels = parameters.map((it, index) => element("label", {}, it.name, inputs[index]));
  const body = requestBody && row(element("label", {}, "Body", editor, picker));
  return element("form", { onsubmit }, row(labels), body, element("button", {}, "Send"), output);
}

function route(method, path, operation) {
  const { operationId: id, summary, description, parameters, requestBody, responses } = operation;
  const head = [element("b", {}, method), " ", code(path), quiet(summary ?? "")];
  return folded({ id, className: "route" }, head, () => [
    prose(description),
    titled("Parameters", list(parameters.map((it) => field(it.name, it.schema, it.required, it.description)))),
    titled("Body", fields(Object.values(requestBody?.content ?? {})[0]?.schema)),
    titled("Answers", list(Object.entries(responses).map(response))),
    titled("Try it", trial(method, path, operation)),
  ]);
}

const routes = Object.entries(api.paths).flatMap(([path, methods]) =>
  Object.entries(methods).map(([method, it]) => ({ tag: it.tags[0], drawn: route(method.toUpperCase(), path, it) })),
);
const tags = [...new Set(routes.map(({ tag }) => tag))].sort((a, b) => (b === "runs") - (a === "runs"));
for (const tag of tags) {
  const own = routes.filter((it) => it.tag === tag).map(({ drawn }) => drawn);
  document.querySelector("nav").append(element("a", { href: `#${tag}` }, tag));
  document.querySelector("main").append(element("section", { id: tag }, element("h2", {}, tag), own));
}

document.getElementById("filter").addEventListener("input", ({ target }) => {
  const words = target.value.toLowerCase().split(/\s+/);
  for (const { drawn } of routes) {
    drawn.hidden = !words.every((word) => drawn.firstChild.textContent.toLowerCase().includes(word));
  }
  for (const tag of tags) document.getElementById(tag).hidden = routes.every((it) => it.tag !== tag || it.drawn.hidden);
});
Object.assign(document.getElementById(location.hash.slice(1)) ?? {}, { open: true }).scrollIntoView?.();
