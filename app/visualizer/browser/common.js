// Put before each component's own script.

function add(parent, tag, className = "", text = "") {
  const element = parent.appendChild(document.createElement(tag));
  if (className) element.className = className;
  if (text !== "") element.textContent = text;
  return element;
}

// Streamlit calls a component after every change to the page. `draw` runs only if the content is new, and returns the
// function that shows what is picked.
function mount(component, draw) {
  const { parentElement, data } = component;
  const root = parentElement.querySelector(".root") ?? add(parentElement, "div", "root");
  root.report = (value) => data.reports && component.setTriggerValue("pick", value);
  root.classList.toggle("reports", data.reports);
  if (root.content !== data.content) {
    root.content = data.content;
    root.showPicked = draw(root, JSON.parse(data.content));
  }
  root.showPicked(data.picked);
}

// Unlike scrollIntoView, this never moves the page itself.
function reveal(scroller, element) {
  requestAnimationFrame(() => {
    const top = element.offsetTop - scroller.scrollTop;
    if (top < 36 || top + element.offsetHeight > scroller.clientHeight - 18) {
      scroller.scrollTop = element.offsetTop - (scroller.clientHeight - element.offsetHeight) / 2;
    }
  });
}

function onActivate(element, action) {
  element.tabIndex = 0;
  element.onclick = action;
  element.onkeydown = (event) => event.key === "Enter" && action();
}
