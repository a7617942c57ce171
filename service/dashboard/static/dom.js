// Builds elements. A string child becomes a text node, so users' text can never become markup.

export const byId = (id) => document.getElementById(id);

// `element("a.button.small", { href, onclick }, "Text")`. An attribute or a child that is null,
// undefined or false is left out.
export function element(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const made = document.createElement(tag);
  if (classes.length) made.className = classes.join(" ");
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") made[name] = value;
    else if (isPresent(value)) made.setAttribute(name, value === true ? "" : value);
  }
  return fill(made, ...children);
}

export function fill(parent, ...children) {
  const fragment = new DocumentFragment();
  for (const child of children.flat(Infinity).filter(isPresent)) fragment.append(child);
  parent.replaceChildren(fragment);
  return parent;
}

function isPresent(value) {
  return value !== null && value !== undefined && value !== false;
}
