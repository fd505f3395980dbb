// Building the page. Text goes in only as text nodes, so a name can never become markup.

const byId = (id) => document.getElementById(id);

function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

function setPressed(button, isPressed) {
  button.setAttribute("aria-pressed", isPressed);
  return button;
}

const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const counted = (number) => number.toLocaleString("en");
const fileName = (photograph) => photograph.path.split("/").pop();
const layerTitle = (name) => name.replace("_", " ");
const badge = (decision) => element("span", { className: `badge ${decision}` }, capitalised(decision));
const clamp = (value, least, most) => Math.min(most, Math.max(least, value));

function percent(probability) {
  if (probability > 0.99) return ">99%";
  return probability < 0.01 ? "<1%" : `${Math.round(100 * probability)}%`;
}
