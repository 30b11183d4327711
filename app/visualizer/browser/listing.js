// Numbered lines of code, of which one is current.

function drawListing(root, { title, lines, stops, height }) {
  root.replaceChildren();
  add(root, "div", "title", title);
  const scroller = add(root, "div", "scroller");
  scroller.style.height = `${height}px`;
  const clickable = new Set(stops);
  const elements = new Map();
  for (const [number, text] of lines) {
    const line = add(scroller, "div", clickable.has(number) ? "line stop" : "line");
    if (clickable.has(number)) onActivate(line, () => root.report(number));
    add(line, "span", "number", number);
    const comment = text.includes("//") ? text.indexOf("//") : text.length;
    add(add(line, "span", "text", text.slice(0, comment)), "span", "comment", text.slice(comment));
    elements.set(number, line);
  }
  return ([current, isWrong]) => {
    root.classList.toggle("wrong", isWrong);
    scroller.querySelector(".current")?.classList.remove("current");
    elements.get(current)?.classList.add("current");
    if (elements.has(current)) reveal(scroller, elements.get(current));
  };
}

export default (component) => mount(component, drawListing);
