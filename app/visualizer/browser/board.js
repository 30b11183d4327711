// Grids whose cells light each other up, with no round trip to the server. components.py says what the fields mean.

const CHARACTER = 6.1; // The width in pixels of a digit at 10 px, below which no text is drawn.
const MOVES = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };

const words = (text) => (text ? text.split(" ") : []);
const longest = (texts) => texts.reduce((most, text) => Math.max(most, String(text).length), 0);
const counting = (length) => Array.from({ length }, (_, index) => index);

function paint(element, fill) {
  if (fill === null) return;
  const isCategory = typeof fill === "string";
  element.classList.add(isCategory ? `category-${fill}` : fill < 0 ? "negative" : "positive");
  if (!isCategory) element.style.setProperty("--strength", Math.abs(fill));
}

function drawFrame(line, grid) {
  const count = grid.cells[0].length;
  const rows = grid.rows ?? counting(grid.cells.length);
  const characters = longest(grid.cells.flat().map((cell) => cell[0]));
  const margin = longest(rows) && longest(rows) * 6.7 + 8;
  const least = characters ? characters * CHARACTER + 5 : 6;
  const most = Math.max(grid.width, characters * 8 + 8);
  const figure = add(line, "figure");
  figure.style.flex = `${count * most} 1 ${margin + count * least}px`;
  figure.style.maxWidth = `${Math.max(margin + count * most, 190)}px`;
  const caption = add(figure, "figcaption");
  add(caption, "b", "", grid.title);
  add(caption, "span", "", grid.note);
  const body = add(add(figure, "div", "scroller"), "div", "grid");
  const sizes = { margin, least, most, tallest: grid.height, shortest: characters ? Math.min(15, grid.height) : 4 };
  for (const [name, size] of Object.entries(sizes)) body.style.setProperty(`--${name}`, `${size}px`);
  body.style.setProperty("--count", count);
  body.style.setProperty("--characters", Math.max(characters, 1));
  body.tabIndex = 0;
  body.setAttribute("aria-label", `${grid.title}. The arrow keys move, and Enter picks.`);
  body.setAttribute("role", "group");
  return { body, rows, count };
}

function drawGrid(line, grid) {
  const { body, rows, count } = drawFrame(line, grid);
  const columns = grid.columns ?? counting(count);
  const span = count / columns.length;
  if (columns.length) add(body, "div");
  const heads = columns.map((label) => add(body, "div", span > 1 ? "head wide" : "head", label));
  for (const head of heads) head.style.gridColumn = `span ${span}`;
  const matrix = grid.cells.map((cells, row) => {
    const side = add(body, "div", "side", rows[row] ?? "");
    return cells.map(([text, fill, key, tip, tags, lights, mark], column) => {
      const element = add(body, "div", `cell ${mark}`, text);
      paint(element, fill);
      if (key) element.dataset.key = key;
      element.draggable = grid.swaps;
      const labels = [side, heads[Math.floor(column / span)]].filter(Boolean);
      return (element.cell = { element, key, tip, tags, lights, labels, row, column, swaps: grid.swaps });
    });
  });
  return { body, matrix };
}

function index(cells, namesOf) {
  const found = new Map();
  for (const cell of cells) {
    for (const name of namesOf(cell)) (found.get(name) ?? found.set(name, []).get(name)).push(cell);
  }
  return found;
}

function drawBoard(root, { lines, hint }) {
  const readout = add(root, "div", "readout");
  readout.setAttribute("role", "status");
  const grids = lines.flatMap((grids) => {
    const line = add(root, "div", "line");
    return grids.map((grid) => drawGrid(line, grid));
  });
  const cells = grids.flatMap((grid) => grid.matrix.flat());
  const byKey = index(cells, (cell) => (cell.key ? [cell.key] : []));
  const byTag = index(cells, (cell) => words(cell.tags));
  let picked, held, marks = [];

  function show(pointed) {
    const cell = pointed ?? picked;
    for (const [element, name] of marks) element.classList.remove(name);
    const same = cell ? (byKey.get(cell.key) ?? [cell]) : [];
    const lit = words(cell?.lights).flatMap((tag) => byTag.get(tag) ?? []);
    marks = [
      ...same.flatMap((each) => [each.element, ...each.labels]).map((element) => [element, "hot"]),
      ...lit.map((each) => [each.element, "lit"]),
    ];
    for (const [element, name] of marks) element.classList.add(name);
    root.classList.toggle("focused", lit.length > 0);
    readout.textContent = cell?.tip || hint;
    readout.classList.toggle("idle", !cell?.tip);
  }

  function hold(cell) {
    held?.element.classList.remove("held");
    (held = cell)?.element.classList.add("held");
  }

  function choose(cell) {
    if (cell.swaps) {
      if (held && held !== cell) root.report([held.column, cell.column]);
      hold(held ? undefined : cell);
    } else if (cell.key) {
      picked = cell.key === picked?.key ? undefined : cell;
      root.report(picked?.key ?? "");
    }
  }

  for (const { body, matrix } of grids) {
    let cursor = matrix[0][0];
    body.onmouseover = ({ target }) => target.cell && show(target.cell.tip ? target.cell : undefined);
    body.onmouseleave = body.onblur = () => show();
    body.onclick = ({ target }) => target.cell && choose((cursor = target.cell));
    body.ondragstart = ({ target }) => hold(target.cell);
    body.ondragover = (event) => held && event.target.cell?.swaps && event.preventDefault();
    body.ondrop = ({ target }) => choose(target.cell);
    body.ondragend = () => hold();
    body.onkeydown = (event) => {
      const move = MOVES[event.key];
      if (move) show((cursor = matrix[cursor.row + move[0]]?.[cursor.column + move[1]] ?? cursor));
      else if (event.key === "Enter") choose(cursor);
      else return;
      event.preventDefault();
      event.stopPropagation();
    };
  }
  return (key) => {
    if (key !== picked?.key) picked = byKey.get(key)?.[0];
    show(root.querySelector(".cell:hover")?.cell);
  };
}

export default (component) => mount(component, drawBoard);
