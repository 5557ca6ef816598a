// Builds elements and words. Text only ever becomes text nodes: no page here parses markup.

export const byId = (id) => document.getElementById(id);

export function h(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

export function svg(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** Writes only what has changed, so that screen readers do not repeat themselves and selections last. */
export function set(element, properties) {
  for (const [name, value] of Object.entries(properties)) if (element[name] !== value) element[name] = value;
}

export const say = (element, text) => set(element, { textContent: text || "", hidden: !text });
export const sentence = (text) => text && text[0].toUpperCase() + text.slice(1);
export const place = (point) => `${point.map((metres) => metres.toFixed(2)).join(", ")} m`;

export function length(metres) {
  if (metres >= 1) return `${metres.toFixed(1)} m`;
  return `${(metres * 100).toFixed(metres < 0.01 ? 1 : 0)} cm`;
}

export function ago(seconds) {
  if (seconds < 2) return "just now";
  const [unit, size] = [
    ["d", 86400],
    ["h", 3600],
    ["min", 60],
    ["s", 1],
  ].find(([, size]) => seconds >= size);
  return `${Math.floor(seconds / size)} ${unit} ago`;
}
