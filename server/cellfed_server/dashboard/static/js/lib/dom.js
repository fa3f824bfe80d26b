// Build and update elements. Strings only ever become text, so no name can become markup.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else if (name === "style") for (const rule of Object.entries(value)) node.style.setProperty(...rule);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...present(children));
  return node;
}

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** `tag` may carry classes, as in "div.card.tile". */
export function el(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const node = document.createElement(name);
  if (classes.length) node.className = classes.join(" ");
  return fill(node, attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** Make `parent` hold `children`, keeping the nodes it has, and with them focus and selected text. */
export function update(parent, ...children) {
  const wanted = present(children).map((child) => (child instanceof Node ? child : new Text(child)));
  const held = [...parent.childNodes];
  held.slice(wanted.length).forEach((node) => node.remove());
  wanted.forEach((node, index) => (held[index] ? morph(held[index], node) : parent.append(node)));
}

function morph(old, fresh) {
  if (old.nodeName !== fresh.nodeName) return old.replaceWith(fresh);
  if (old instanceof Text) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) === value) continue;
    // The content security policy refuses the style attribute, though not the style object.
    if (name === "style") old.style.cssText = value;
    else old.setAttribute(name, value);
  }
  Object.assign(old, { onclick: fresh.onclick, onchange: fresh.onchange });
  if (old.type === "checkbox") old.checked = fresh.checked;
  update(old, [...fresh.childNodes]);
}
