// Helps with what Markdown becomes: a Copy button on code, and a cue on a table that is cut off.

import { element } from "./dom.js";

const LONGEST_BRIEF_CELL = 30;

/** Of a transcript, only what its reader would type. */
function textToCopy(block) {
  const typed = [...block.querySelectorAll(".typed")];
  return typed.length ? typed.map((line) => line.textContent).join("\n") : block.textContent;
}

function addCopyButton(block) {
  const button = element("button", { className: "copy", type: "button", ariaLabel: "Copy" });
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(textToCopy(block));
    button.classList.add("done");
    setTimeout(() => button.classList.remove("done"), 1500);
  });
  const frame = element("div", { className: "sample" });
  block.replaceWith(frame);
  frame.append(block, button);
}

/** A table that scrolls says so above itself, and takes the keyboard's focus. */
function markWideTables() {
  for (const table of document.querySelectorAll(".prose table")) {
    const wide = table.scrollWidth > table.clientWidth + 1;
    const cue = table.previousElementSibling?.closest(".wide-cue");
    if (wide && !cue) {
      table.before(element("div", { className: "wide-cue" }, "Scroll sideways for more"));
      table.tabIndex = 0;
    } else if (cue && !wide) {
      cue.remove();
      table.removeAttribute("tabindex");
    }
  }
}

// A sentence needs some width to be read, where a number needs none.
for (const cell of document.querySelectorAll(".prose td")) {
  cell.classList.toggle("wordy", cell.textContent.length > LONGEST_BRIEF_CELL);
}
if (navigator.clipboard) document.querySelectorAll(".prose pre").forEach(addCopyButton);
markWideTables();
// In the next frame, since a cue changes the size that is being observed.
const later = () => requestAnimationFrame(markWideTables);
new ResizeObserver(later).observe(document.querySelector(".prose"));
