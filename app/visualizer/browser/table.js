// A table whose text wraps, with badges and bars.

const SIGNS = { good: "✓ ", bad: "✕ ", open: "" };

function drawTable(root, { header, rows, height }) {
  root.replaceChildren();
  const scroller = add(root, "div", "scroller");
  if (height) scroller.style.maxHeight = `${height}px`;
  const table = add(scroller, "table");
  const head = add(add(table, "thead"), "tr");
  for (const text of header) add(head, "th", "", text);
  const body = add(table, "tbody");
  const lines = rows.map((entries, number) => {
    const line = add(body, "tr");
    if (root.classList.contains("reports")) onActivate(line, () => root.report(number));
    for (const [text, style, below, bar] of entries) {
      const cell = add(line, "td");
      add(cell, "span", style in SIGNS ? `badge ${style}` : style, (SIGNS[style] ?? "") + text);
      if (bar !== null) add(add(cell, "div", "track"), "div", "bar").style.width = `${100 * bar}%`;
      if (below) add(cell, "div", "below", below);
    }
    return line;
  });
  return (picked) => {
    lines.forEach((line, number) => line.classList.toggle("picked", number === picked));
    if (lines[picked]) reveal(scroller, lines[picked]);
  };
}

export default (component) => mount(component, drawTable);
